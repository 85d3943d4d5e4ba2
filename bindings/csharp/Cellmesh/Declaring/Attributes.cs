using System;

namespace Cellmesh
{
    /// <summary>Who reads a field, besides the cell that owns its entity.</summary>
    public enum Audience
    {
        /// <summary>Other cells, and clients.</summary>
        Everyone,
        /// <summary>The entity's player.</summary>
        Owner,
        /// <summary>Other cells.</summary>
        Server,
        /// <summary>Nobody. It is still handed over, backed up and saved.</summary>
        Private,
    }

    /// <summary>Makes a class a kind of entity. Every cell of a world must declare it alike.</summary>
    [AttributeUsage(AttributeTargets.Class)]
    public sealed class KindAttribute : Stripping.PreserveAttribute
    {
        /// <summary>Its name; by default the class's, in snake case.</summary>
        public string? Name { get; set; }

        /// <summary>How far from one of these a cell has ghosts, and its near queries reach.</summary>
        public double Sense { get; set; }

        /// <summary>Units a second. A longer move is cut short, so by default it stays put.</summary>
        public double MaxSpeed { get; set; }

        /// <summary>Rays hit a box with half of these three sides, grown by <see cref="Radius"/>.</summary>
        public double[]? HalfSides { get; set; }

        /// <summary>Without that, the ball that rays hit.</summary>
        public double Radius { get; set; }

        /// <summary>How far clients see it, in place of the game's range.</summary>
        public double ViewRange { get; set; }

        /// <summary>It is updated as often as an ordinary entity this many times nearer; 1 by default.</summary>
        public double Importance { get; set; }

        /// <summary>The angle or rotation property that turns its shape and its riders' places.</summary>
        public string? TurnedBy { get; set; }

        /// <summary>The property with the mask of the teams that may see it.</summary>
        public string? SeenBy { get; set; }

        /// <summary>The property with the mask of the teams that its player is in.</summary>
        public string? SeesAs { get; set; }

        /// <summary>The angle or vector property that says where its player looks.</summary>
        public string? Facing { get; set; }

        /// <summary>The most bytes in its blob.</summary>
        public uint BlobSize { get; set; }

        /// <summary>Whether its player gets its position exactly, to predict it.</summary>
        public bool IsPredicted { get; set; }

        /// <summary>Whether clients see it at any distance.</summary>
        public bool IsAlwaysVisible { get; set; }

        /// <summary>Whether it is put away when a player with a token leaves, until their next login.</summary>
        public bool IsKept { get; set; }

        /// <summary>Whether it stays when its player leaves. By default it despawns.</summary>
        public bool OutlivesPlayer { get; set; }
    }

    /// <summary>Says more of a class that is a message. One that needs none of this can go without.</summary>
    [AttributeUsage(AttributeTargets.Class)]
    public sealed class MessageAttribute : Stripping.PreserveAttribute
    {
        /// <summary>Its name; by default the class's, in snake case.</summary>
        public string? Name { get; set; }

        /// <summary>Makes it one that is emitted to the players within this range, and may be lost.</summary>
        public double Range { get; set; }

        /// <summary>What accepts an offer of it, or answers a request. Declare that first.</summary>
        public Type? Reply { get; set; }

        /// <summary>Above 0 it goes to or from players first, and below 0 last.</summary>
        public int Priority { get; set; }

        /// <summary>Whether a player may send it to their entity.</summary>
        public bool IsFromPlayers { get; set; }

        /// <summary>Whether it comes back to its sender if its target is gone.</summary>
        public bool Returns { get; set; }

        /// <summary>Whether a newer one to a player replaces one from the same sender that waits.</summary>
        public bool IsContinuous { get; set; }
    }

    /// <summary>
    /// Makes a property a field. It can be a bool, a number, an enum that the game names, a string, a byte array, an
    /// <see cref="MeshId"/>, a <see cref="DVec2"/> or <see cref="DVec3"/>, or a Vector2, Vector3 or Quaternion of
    /// System.Numerics. All but strings and arrays can also be nullable, or in a List.
    /// </summary>
    [AttributeUsage(AttributeTargets.Property)]
    public class FieldAttribute : Stripping.PreserveAttribute
    {
        /// <summary>Builds in any language match fields by this; by default the property's, in snake case.</summary>
        public string? Name { get; set; }

        /// <summary>Who reads it, if it is an entity's.</summary>
        public Audience Audience { get; set; }

        /// <summary>Clients get floats rounded to this, and smoothly. A position has 0.01 by default.</summary>
        public double Step { get; set; }

        /// <summary>Whether a float is radians.</summary>
        public bool IsAngle { get; set; }

        /// <summary>The bits in which clients get an angle, or each part of a rotation; 10 by default.</summary>
        public uint Bits { get; set; }

        /// <summary>The most that a List or an array holds, or the most bytes of UTF-8 in a string.</summary>
        public int MaxLength { get; set; }

        /// <summary>Has the player of a predicted kind get it exactly, though everyone sees it.</summary>
        public bool IsPredicted { get; set; }

        /// <summary>The group of fields that it is in, which kinds can share and searches can name.</summary>
        public string? Group { get; set; }

        /// <summary>Its first name, if it has been renamed.</summary>
        public string? Was { get; set; }
    }

    /// <summary>Makes a DVec2 or a DVec3 the entity's position. A kind without one is world-wide.</summary>
    [AttributeUsage(AttributeTargets.Property)]
    public sealed class PositionAttribute : FieldAttribute
    {
    }
}
