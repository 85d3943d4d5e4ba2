namespace Cellmesh
{
    /// <summary>An entity as a client should draw it now.</summary>
    public sealed class Shown<T> : Replica where T : class, new()
    {
        internal Shown(MeshId id) : base(id)
        {
        }

        /// <summary>The fields that the client may see: interpolated, or for its own entity, predicted.</summary>
        public T State { get; } = new T();
    }

    /// <summary>A client's entities of one kind.</summary>
    internal abstract class ClientKind
    {
        public abstract void Apply(Handle client, in NativeEvent change, ref Replica? replica);

        public abstract void Read(Handle client, bool onlyOwn);
    }

    internal sealed unsafe class ClientKind<T> : ClientKind where T : class, new()
    {
        private readonly Layout<T> layout;
        private readonly uint number;
        private readonly byte[] row;

        public ClientKind(Layout<T> layout, uint number) =>
            (this.layout, this.number, row) = (layout, number, new byte[layout.Size]);

        public Roster<Shown<T>> Roster { get; } = new Roster<Shown<T>>();

        public override void Apply(Handle client, in NativeEvent change, ref Replica? replica)
        {
            var it = change.Type == EventType.Create ? new Shown<T>(change.Entity) : (Shown<T>)replica!;
            replica = change.Type == EventType.Destroy ? null : it;
            Read(client, it);
            Roster.Apply(change.Type, it);
        }

        public override void Read(Handle client, bool onlyOwn)
        {
            foreach (Shown<T> shown in Roster.Select(onlyOwn))
            {
                Read(client, shown);
            }
        }

        /// <summary>One that has left the picture keeps its last state.</summary>
        private void Read(Handle client, Shown<T> shown)
        {
            MeshId id = shown.Id;
            fixed (byte* start = row)
            {
                if (Native.cellmesh_client_read(client, number, null, &id, 1, start, 0) == Native.Ok)
                {
                    layout.Read(start, shown.State);
                }
            }
        }
    }
}
