using System;

namespace Cellmesh
{
    /// <summary>A cell's entities of one kind.</summary>
    internal abstract class CellKind
    {
        public abstract void Apply(in NativeEvent change, ref Entity? entity);

        /// <summary>Writes those that are owned. If one fails the rest are still written, and its failure is returned.</summary>
        public abstract Exception? Write();
    }

    internal sealed unsafe class CellKind<T> : CellKind where T : class, new()
    {
        /// <summary>Entities are written in batches of about this size, which stay in the processor's cache.</summary>
        private const int BatchBytes = 16 << 10;

        private readonly Cell cell;
        private readonly Layout<T> layout;
        private readonly uint number;
        private readonly MeshId[] ids;
        private readonly byte[] rows;

        public CellKind(Cell cell, Layout<T> layout, uint number)
        {
            (this.cell, this.layout, this.number) = (cell, layout, number);
            ids = new MeshId[1 + (BatchBytes / (layout.Size + 8))];
            rows = new byte[ids.Length * layout.Size];
        }

        public Roster<Entity<T>> Roster { get; } = new Roster<Entity<T>>();

        public override void Apply(in NativeEvent change, ref Entity? entity)
        {
            var it = change.Type == EventType.Create ? new Entity<T>(cell, change.Entity) : (Entity<T>)entity!;
            entity = change.Type == EventType.Destroy ? null : it;
            if (change.Data != null)
            {
                layout.Read(change.Data, it.State);
            }
            Roster.Apply(change.Type, it);
        }

        public override Exception? Write()
        {
            Exception? failure = null;
            Span<Entity<T>> owned = Roster.Select(onlyOwned: true);
            for (int start = 0; start < owned.Length; start += ids.Length)
            {
                Write(owned.Slice(start, Math.Min(ids.Length, owned.Length - start)), ref failure);
            }
            return failure;
        }

        private void Write(Span<Entity<T>> batch, ref Exception? failure)
        {
            fixed (MeshId* firstId = ids)
            fixed (byte* firstRow = rows)
            {
                int count = 0;
                foreach (Entity<T> entity in batch)
                {
                    try
                    {
                        if (!entity.IsResting || entity.IsUnwritten)
                        {
                            layout.Write(entity.State, firstRow + (count * layout.Size));
                            (firstId[count++], entity.IsUnwritten) = (entity.Id, false);
                        }
                    }
                    catch (CellmeshException error)
                    {
                        failure ??= error;
                    }
                }
                int status = Native.cellmesh_write(cell.Handle, number, null, firstId, (nuint)count, firstRow, 0);
                failure ??= status < 0 ? Native.Failure(status) : null;
            }
        }
    }
}
