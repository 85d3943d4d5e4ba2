using System;

namespace Cellmesh
{
    /// <summary>An entity, as a cell or a client has it.</summary>
    public abstract class Replica
    {
        private protected Replica(MeshId id) => Id = id;

        /// <summary>Its id.</summary>
        public MeshId Id { get; }

        /// <summary>Whether this cell owns it, or this client drives it. Otherwise it is a ghost.</summary>
        public bool IsOwned => OwnedIndex >= 0;

        /// <summary>Whatever you like: the engine's object for it, say.</summary>
        public object? Tag { get; set; }

        internal int Index { get; set; }

        internal int OwnedIndex { get; set; } = -1;
    }

    /// <summary>The entities of one kind. It changes only while a tick begins, or a client is updated.</summary>
    public sealed class Roster<TReplica> where TReplica : Replica
    {
        private TReplica[] all = new TReplica[16];
        private TReplica[] owned = new TReplica[16];
        private int count;
        private int ownedCount;

        internal Roster()
        {
        }

        /// <summary>Make an object for it, as a ghost.</summary>
        public event Action<TReplica>? Created;

        /// <summary>It is now owned here, and has all its state. Run it.</summary>
        public event Action<TReplica>? Promoted;

        /// <summary>On a cell, a ghost has changed, or the mesh has moved an owned entity.</summary>
        public event Action<TReplica>? Updated;

        /// <summary>It is a ghost again.</summary>
        public event Action<TReplica>? Demoted;

        /// <summary>Drop the ghost's object.</summary>
        public event Action<TReplica>? Destroyed;

        /// <summary>All of them, in no particular order.</summary>
        public ReadOnlySpan<TReplica> All => all.AsSpan(0, count);

        /// <summary>Those that are no ghosts.</summary>
        public ReadOnlySpan<TReplica> Owned => owned.AsSpan(0, ownedCount);

        // Debian's Mono cannot index a ReadOnlySpan.
        internal Span<TReplica> Select(bool onlyOwned) => onlyOwned ? owned.AsSpan(0, ownedCount) : all.AsSpan(0, count);

        internal void Apply(EventType type, TReplica replica)
        {
            switch (type)
            {
                case EventType.Create:
                    replica.Index = Add(ref all, ref count, replica);
                    Created?.Invoke(replica);
                    break;
                case EventType.Promote:
                    replica.OwnedIndex = Add(ref owned, ref ownedCount, replica);
                    Promoted?.Invoke(replica);
                    break;
                case EventType.Update:
                    Updated?.Invoke(replica);
                    break;
                case EventType.Demote:
                    Remove(owned, ref ownedCount, replica.OwnedIndex).OwnedIndex = replica.OwnedIndex;
                    replica.OwnedIndex = -1;
                    Demoted?.Invoke(replica);
                    break;
                case EventType.Destroy:
                    Remove(all, ref count, replica.Index).Index = replica.Index;
                    Destroyed?.Invoke(replica);
                    break;
            }
        }

        private static int Add(ref TReplica[] list, ref int length, TReplica replica)
        {
            Buffers.Fit(ref list, length + 1);
            list[length] = replica;
            return length++;
        }

        /// <summary>Returns the one that has taken its place.</summary>
        private static TReplica Remove(TReplica[] list, ref int length, int index)
        {
            TReplica last = list[--length];
            list[index] = last;
            list[length] = null!;
            return last;
        }
    }

    internal static class Buffers
    {
        public static void Fit<T>(ref T[] buffer, int length)
        {
            if (buffer.Length < length)
            {
                Array.Resize(ref buffer, Math.Max(length, 2 * buffer.Length));
            }
        }
    }
}
