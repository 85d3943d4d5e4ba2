using System;
using System.Collections.Generic;

namespace Cellmesh
{
    /// <summary>A game server. In each tick: <see cref="BeginTick"/>, run what it owns, <see cref="EndTick"/>.</summary>
    public sealed unsafe partial class Cell : IDisposable
    {
        private readonly List<CellKind?> kinds = new List<CellKind?> { null };
        private Entity?[] slots = new Entity?[64];
        private NativeTick tick;
        private bool hasEvents;
        private long searches;
        private long events;

        /// <summary>
        /// Joins a mesh, and waits to be admitted. What is null comes from CELLMESH_CELL_MASTER, CELLMESH_SECRET, CELLMESH_CELL_MESH
        /// and CELLMESH_CELL_MESH_ADVERTISE, or else suits <c>cellmesh dev --cells 0</c>.
        /// </summary>
        public Cell(Game game, string? master = null, string? secret = null, string? mesh = null, string? meshAdvertise = null)
        {
            Handle = game.Join(out Types types, (declared, texts) =>
            {
                var options = new NativeCellOptions
                {
                    Master = texts.Of(master),
                    Secret = texts.Of(secret),
                    Mesh = texts.Of(mesh),
                    MeshAdvertise = texts.Of(meshAdvertise),
                };
                Native.Check(Native.cellmesh_cell_join(declared, options, out IntPtr cell));
                return new Handle(cell, Native.cellmesh_cell_free);
            });
            Types = types;
            kinds.AddRange(types.Map(layout => layout.ForCell(this, types.NumberOf(layout.Class))));
        }

        /// <summary>The world is new. One cell is told, once, and spawns the first entities in this tick.</summary>
        public event Action? Founded;

        /// <summary>A player asks to come in. If their entity is invalid, as with too long a name, they are refused.</summary>
        public event Action<Join>? Joining;

        /// <summary>The number of the last tick to begin.</summary>
        public long Tick => tick.Number;

        /// <summary>Its time since the start of the world, in seconds.</summary>
        public double Time => tick.Time;

        /// <summary>Its length.</summary>
        public double DeltaTime => tick.Dt;

        /// <summary>Whether the cell has been drained or has stopped, and will run no more ticks.</summary>
        public bool IsFinished { get; private set; }

        internal Handle Handle { get; }

        internal Types Types { get; }

        /// <summary>The entities of a kind.</summary>
        public Roster<Entity<T>> Entities<T>() where T : class, new() =>
            ((CellKind<T>)kinds[(int)Types.KindOf(typeof(T))]!).Roster;

        /// <summary>Makes one of the first entities, in the tick of <see cref="Founded"/>.</summary>
        public MeshId Spawn<T>(T state) where T : class, new() => Spawn(default, state);

        /// <summary>
        /// Talks to the other nodes until the next tick begins, and runs the handlers of its events; or returns false.
        /// Nothing else talks to them, so spend spare time here. If a handler throws, the next call goes on after it.
        /// </summary>
        public bool BeginTick(TimeSpan patience)
        {
            if (!hasEvents)
            {
                int status = Native.Check(Native.cellmesh_begin_tick(Handle, patience.TotalSeconds, out NativeTick begun));
                IsFinished = status == Native.Finished;
                if (status != Native.Ok)
                {
                    return false;
                }
                (tick, hasEvents) = (begun, true);
            }
            for (events++; Native.Check(Native.cellmesh_next_event(Handle, out NativeEvent next)) == Native.Ok; events++)
            {
                Dispatch(next);
            }
            hasEvents = false;
            return true;
        }

        /// <summary>Writes what the cell owns, and publishes the tick. It throws afterwards if one could not be written.</summary>
        public void EndTick()
        {
            Exception? failure = null;
            foreach (CellKind? kind in kinds)
            {
                Exception? error = kind?.Write();
                failure ??= error;
            }
            Native.Check(Native.cellmesh_end_tick(Handle));
            if (failure != null)
            {
                throw failure;
            }
        }

        /// <summary>Has the cell hand over all that it owns. Go on ticking until it <see cref="IsFinished"/>.</summary>
        public void Stop() => Native.Check(Native.cellmesh_cell_stop(Handle));

        /// <summary>Unless the cell has finished, this is a crash to the mesh, and its backup takes over.</summary>
        public void Dispose()
        {
            (searches, events) = (searches + 1, events + 1);
            Handle.Dispose();
        }

        internal MeshId Spawn<T>(MeshId parent, T state) where T : class, new()
        {
            fixed (byte* data = Types.Encode(state, out uint kind))
            {
                Native.Check(Native.cellmesh_spawn(Handle, parent, kind, data, out MeshId id));
                return id;
            }
        }

        internal Entity? At(uint slot) => slot < slots.Length ? slots[slot] : null;

        /// <summary>What changes when the memory of far findings, or of near ones, is used again.</summary>
        internal long VersionOf(bool isFar) => isFar ? events : searches;

        internal Findings Lend(NativeFindings findings)
        {
            searches++;
            return new Findings(this, findings, isFar: false);
        }

        /// <summary>A name that does not fit its field is the player's doing, and must not end the cell.</summary>
        private void Welcome(Join join)
        {
            try
            {
                Joining?.Invoke(join);
            }
            catch (CellmeshException error) when (error.Problem == Problem.Invalid && !join.IsAnswered)
            {
                join.Refuse(error.Message);
            }
        }

        private void Dispatch(in NativeEvent next)
        {
            if (next.Type <= EventType.Destroy)
            {
                Buffers.Fit(ref slots, (int)next.Slot + 1);
                kinds[(int)next.Kind]!.Apply(next, ref slots[next.Slot]);
            }
            else if (next.Type == EventType.Found)
            {
                Founded?.Invoke();
            }
            else if (next.Type == EventType.Join)
            {
                Welcome(new Join(this, next));
            }
            else if (handlers.TryGetValue(KeyOf(next.Type, next.Kind, next.Message), out Handler handler))
            {
                slots[next.Slot]!.IsUnwritten = true;
                handler(next);
            }
        }
    }
}
