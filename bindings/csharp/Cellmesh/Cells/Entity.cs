using System;
using System.Text;

namespace Cellmesh
{
    /// <summary>An entity on a cell. All that it can do needs it to be owned, and a tick to be in progress.</summary>
    public abstract unsafe class Entity : Replica
    {
        private const int NameBytes = 256;

        private readonly Cell cell;
        private bool isResting;

        private protected Entity(Cell cell, MeshId id) : base(id) => this.cell = cell;

        /// <summary>
        /// Spares an entity that seldom changes from being written, so that it costs nothing. It still is in a tick in which
        /// this is set or one of its handlers runs. So set it again whenever other code changes its state.
        /// </summary>
        public bool IsResting
        {
            get => isResting;
            set => (isResting, IsUnwritten) = (value, true);
        }

        internal bool IsUnwritten { get; set; }

        /// <summary>What it rode on after the last tick.</summary>
        public MeshId? Carrier => Ties.Carrier is { Bits: not 0 } carrier ? carrier : null;

        /// <summary>Whether it has asked to get on, and has neither done so nor failed.</summary>
        public bool IsAttaching => Ties.IsAttaching;

        private Handle Handle => cell.Handle;

        private NativeTies Ties
        {
            get
            {
                Native.Check(Native.cellmesh_get_ties(Handle, Id, out NativeTies ties));
                return ties;
            }
        }

        /// <summary>Copies what rode on it after the last tick, in order of id, and returns how many did.</summary>
        public int GetRiders(Span<MeshId> riders)
        {
            NativeTies ties = Ties;
            new Span<MeshId>(ties.Riders, Math.Min((int)ties.RiderCount, riders.Length)).CopyTo(riders);
            return (int)ties.RiderCount;
        }

        /// <summary>Copies its blob, and returns the size of that.</summary>
        public int ReadBlob(Span<byte> bytes)
        {
            fixed (byte* first = bytes)
            {
                Native.Check(Native.cellmesh_read_blob(Handle, Id, first, (nuint)bytes.Length, out nuint size));
                return (int)size;
            }
        }

        /// <summary>Replaces its blob, which is handed over, backed up and saved. Write it whenever it changes.</summary>
        public void WriteBlob(ReadOnlySpan<byte> bytes)
        {
            fixed (byte* first = bytes)
            {
                Native.Check(Native.cellmesh_write_blob(Handle, Id, first, (nuint)bytes.Length));
            }
        }

        /// <summary>Makes an entity, which is created in the next tick if it is near, and otherwise in K.</summary>
        public MeshId Spawn<T>(T state) where T : class, new() => cell.Spawn(Id, state);

        /// <summary>Ends its life with this tick, or once its offers are settled.</summary>
        public void Despawn() => Native.Check(Native.cellmesh_despawn(Handle, Id));

        /// <summary>Puts it somewhere in K ticks. From the next tick until then it stays put.</summary>
        public void Teleport(DVec3 to) => Native.Check(Native.cellmesh_teleport(Handle, Id, to));

        /// <summary>Has it ride on another entity, 3K + 1 ticks from now. From then on the mesh moves it.</summary>
        public void Attach(MeshId carrier, DVec3 offset) => Native.Check(Native.cellmesh_attach(Handle, Id, carrier, offset));

        /// <summary>Has it get off, or give up getting on.</summary>
        public void Detach() => Native.Check(Native.cellmesh_detach(Handle, Id));

        /// <summary>Keeps it and its group on this cell unless that is drained, or lets them go again.</summary>
        public void Pin(bool isPinned) => Native.Check(Native.cellmesh_pin(Handle, Id, isPinned));

        /// <summary>Puts its player in a channel that can be told things.</summary>
        public void JoinChannel(string channel) => Native.Check(Native.cellmesh_set_membership(Handle, Id, channel, true));

        /// <summary>Takes them out.</summary>
        public void LeaveChannel(string channel) => Native.Check(Native.cellmesh_set_membership(Handle, Id, channel, false));

        /// <summary>Disconnects its player, who is told the reason.</summary>
        public void Kick(string reason) => Native.Check(Native.cellmesh_kick(Handle, Id, reason));

        /// <summary>64 random bits, which derive from the world's seed, the entity and the tick.</summary>
        public ulong RandomBits()
        {
            Native.Check(Native.cellmesh_random(Handle, Id, out ulong bits));
            return bits;
        }

        /// <summary>Sends another entity a message, which it is given exactly once, wherever it is.</summary>
        public void Send<T>(MeshId to, T message) where T : class, new()
        {
            fixed (byte* data = cell.Types.Encode(message, out uint type))
            {
                Native.Check(Native.cellmesh_send(Handle, Id, to, type, data));
            }
        }

        /// <summary>Sets a timer: it is given the message in that tick or, if that is not later, in the next, on whichever cell it then is.</summary>
        public void Remind<T>(long tick, T message) where T : class, new()
        {
            fixed (byte* data = cell.Types.Encode(message, out uint type))
            {
                Native.Check(Native.cellmesh_remind(Handle, Id, tick, type, data));
            }
        }

        /// <summary>Offers an exchange, which is settled exactly once. Take what you offer out of its state now.</summary>
        public void Offer<T>(MeshId to, T offer) where T : class, new()
        {
            fixed (byte* data = cell.Types.Encode(offer, out uint type))
            {
                Native.Check(Native.cellmesh_offer(Handle, Id, to, type, data));
            }
        }

        /// <summary>Gives its player control of another entity, which is given the message.</summary>
        public void HandPlayerTo<T>(MeshId to, T message) where T : class, new()
        {
            fixed (byte* data = cell.Types.Encode(message, out uint type))
            {
                Native.Check(Native.cellmesh_hand_player_to(Handle, Id, to, type, data));
            }
        }

        /// <summary>Sends its player a message.</summary>
        public void Tell<T>(T message) where T : class, new() => Tell(Hearers.Player, null, message);

        /// <summary>Sends the players in a channel a message.</summary>
        public void TellChannel<T>(string channel, T message) where T : class, new() => Tell(Hearers.Channel, channel, message);

        /// <summary>Sends every client in the zone a message.</summary>
        public void TellZone<T>(T message) where T : class, new() => Tell(Hearers.Zone, null, message);

        /// <summary>Sends a message that has a range to the clients within it.</summary>
        public void Emit<T>(T message) where T : class, new() => Tell(Hearers.Near, null, message);

        /// <summary>The other entities within a radius of where it began the tick, as far as it senses.</summary>
        public Findings Nearby(double radius)
        {
            Native.Check(Native.cellmesh_nearby(Handle, Id, radius, out NativeFindings findings));
            return cell.Lend(findings);
        }

        /// <summary>What a search meets within its sense range, at once.</summary>
        public Findings Query(Search search)
        {
            byte* only = stackalloc byte[NameBytes];
            fixed (MeshId* ignored = search.Ignored)
            {
                NativeSearch native = ToNative(search, only, ignored);
                Native.Check(Native.cellmesh_query(Handle, Id, &native, out NativeFindings findings));
                return cell.Lend(findings);
            }
        }

        /// <summary>Starts a search of any reach. In K ticks it is given the findings, with the message.</summary>
        public void Ask<T>(Search search, T message) where T : class, new() => Start(search, message, isEffect: false);

        /// <summary>Sends a message to every entity that a search of any reach meets, in K ticks.</summary>
        public void Affect<T>(Search search, T message) where T : class, new() => Start(search, message, isEffect: true);

        private static NativeSearch ToNative(Search search, byte* only, MeshId* ignored)
        {
            only[Encoding.UTF8.GetBytes(search.Only.AsSpan(), new Span<byte>(only, NameBytes - 1))] = 0;
            return new NativeSearch
            {
                Shape = search.Shape,
                Direction = search.Direction,
                Length = search.Length,
                Rewind = search.Rewind,
                Only = search.Only is null ? null : only,
                Ignored = ignored,
                IgnoredCount = (nuint)search.Ignored.Length,
                Limit = search.Limit,
                IsThroughLevel = search.IsThroughLevel,
            };
        }

        private void Start<T>(Search search, T message, bool isEffect) where T : class, new()
        {
            byte* only = stackalloc byte[NameBytes];
            fixed (MeshId* ignored = search.Ignored)
            fixed (byte* data = cell.Types.Encode(message, out uint type))
            {
                NativeSearch native = ToNative(search, only, ignored);
                Native.Check(isEffect
                    ? Native.cellmesh_affect(Handle, Id, &native, type, data)
                    : Native.cellmesh_ask(Handle, Id, &native, type, data));
            }
        }

        private void Tell<T>(Hearers hearers, string? channel, T message) where T : class, new()
        {
            fixed (byte* data = cell.Types.Encode(message, out uint type))
            {
                Native.Check(Native.cellmesh_tell(Handle, Id, hearers, channel, type, data));
            }
        }
    }

    /// <summary>An entity of a kind on a cell.</summary>
    public sealed class Entity<T> : Entity where T : class, new()
    {
        internal Entity(Cell cell, MeshId id) : base(cell, id)
        {
        }

        /// <summary>Its fields. Those of an owned entity are written when the tick ends, and a ghost's never.</summary>
        public T State { get; } = new T();
    }
}
