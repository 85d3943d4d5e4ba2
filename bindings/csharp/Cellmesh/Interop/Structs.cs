// The types of cellmesh.h. They hold nothing that needs marshalling.
using System;

// The native library writes some of these fields.
#pragma warning disable CS0649

namespace Cellmesh
{
    internal enum EventType
    {
        Create = 1, Promote, Update, Demote, Destroy, Found, Join, Input, Message, Undelivered, Offer, Settled,
        Findings, FromPlayer, Left, Crossed,
    }

    internal enum ValueKind
    {
        Bool = 1, U8, U16, U32, U64, I8, I16, I32, I64, F32, F64, Vec2, Vec3, DVec2, DVec3, Angle, Quat, Enum, Entity,
        Text, Bytes, Position2, Position3,
    }

    internal enum Hearers
    {
        Player, Channel, Zone, Near,
    }

    /// <summary>A bool of C, which has one byte.</summary>
    internal struct Flag
    {
        private byte value;

        public static implicit operator Flag(bool flag) => new Flag { value = flag ? (byte)1 : (byte)0 };

        public static implicit operator bool(Flag flag) => flag.value != 0;
    }

    internal struct NativeRules
    {
        public IntPtr Name;
        public uint TickRate, UpdateRate, FarTicks, Budget;
        public DVec3 Low, High;
        public double ViewRange, MaxRewind, GroupRadius;
        public int GraceSeconds;
        public uint SpectatorTeams;
        public Flag IsFlat;
    }

    internal struct NativeField
    {
        public IntPtr Name;
        public nuint Offset, Size;
        public ValueKind Type;
        public Audience Audience;
        public double Step;
        public uint Bits, ListLength;
        public nuint CountOffset;
        public Flag IsOptional, IsPredicted;
        public IntPtr Variants, Group, Was;
    }

    internal unsafe struct NativeKind
    {
        public IntPtr Name;
        public nuint Size;
        public NativeField* Fields;
        public nuint FieldCount;
        public double Sense, MaxSpeed;
        public DVec3 HalfSides;
        public double Radius, ViewRange, Importance;
        public IntPtr TurnedBy, SeenBy, SeesAs, Facing;
        public uint BlobSize;
        public Flag IsPredicted, IsAlwaysVisible, IsKept, OutlivesPlayer;
    }

    internal unsafe struct NativeMessage
    {
        public IntPtr Name;
        public nuint Size;
        public NativeField* Fields;
        public nuint FieldCount;
        public double Range;
        public uint Reply;
        public int Priority;
        public Flag IsInput, IsFromPlayers, Returns, IsContinuous;
    }

    internal struct NativeCellOptions
    {
        public IntPtr Master, Secret, Mesh, MeshAdvertise;
    }

    internal struct NativeTick
    {
        public long Number;
        public double Time, Dt;
    }

    internal unsafe struct NativeFindings
    {
        public Found* Found;
        public nuint Count;
        public Found* Wall;
    }

    internal unsafe struct NativeEvent
    {
        public EventType Type;
        public uint Kind;
        public MeshId Entity;
        public uint Slot, Message;
        public byte* Data;
        public MeshId Sender;
        public byte* Reply;
        public NativeFindings Findings;
        public IntPtr Name, Player;
        public double ViewLag;
        public uint Number;
        public Flag IsFresh;
    }

    internal unsafe struct NativeSearch
    {
        public Solid Shape;
        public DVec3 Direction;
        public double Length, Rewind;
        public byte* Only;
        public MeshId* Ignored;
        public nuint IgnoredCount;
        public uint Limit;
        public Flag IsThroughLevel;
    }

    internal unsafe struct NativeTies
    {
        public MeshId Carrier;
        public MeshId* Riders;
        public nuint RiderCount;
        public Flag IsAttaching;
    }

    internal unsafe struct NativeClientOptions
    {
        public IntPtr Server, Name, Token;
        public DVec3* WatchFrom;
        public IntPtr Zone;
    }

    internal struct NativeClientInfo
    {
        public MeshId Entity;
        public double Time, Delay, RoundTrip, Speed;
        public ulong Corrections;
        public Flag IsResuming;
    }
}
