using System;
using System.Numerics;

// The native library writes these fields.
#pragma warning disable CS0649

namespace Cellmesh
{
    /// <summary>A convex shape at a place: a box that is grown by a radius. So it can also be a point or a ball.</summary>
    public struct Solid
    {
        /// <summary>Its middle.</summary>
        public DVec3 At { get; set; }

        /// <summary>Half of the box's sides.</summary>
        public DVec3 HalfSides { get; set; }

        /// <summary>What that is grown by.</summary>
        public double Radius { get; set; }

        /// <summary>How it is turned. By default it is not.</summary>
        public Quaternion Rotation { get; set; }
    }

    /// <summary>Something to look for. It meets entities where they stood after the last tick.</summary>
    public ref struct Search
    {
        /// <summary>Where it starts.</summary>
        public Solid Shape { get; set; }

        /// <summary>Where it goes. Without this and a length it is an area, and also meets entities that have no shape.</summary>
        public DVec3 Direction { get; set; }

        /// <summary>How far.</summary>
        public double Length { get; set; }

        /// <summary>Has it meet entities where they stood so many seconds earlier, up to the game's most.</summary>
        public double Rewind { get; set; }

        /// <summary>The name of the only kind, or group of fields, that it meets.</summary>
        public string? Only { get; set; }

        /// <summary>Up to 64 entities that it passes over.</summary>
        public ReadOnlySpan<MeshId> Ignored { get; set; }

        /// <summary>Has it find only the nearest so many; by default 4,096, which is the most. An effect reaches all regardless.</summary>
        public uint Limit { get; set; }

        /// <summary>Has it take no notice of the level.</summary>
        public bool IsThroughLevel { get; set; }

        /// <summary>A line.</summary>
        public static Search Ray(DVec3 origin, DVec3 direction, double length) =>
            new Search { Shape = new Solid { At = origin }, Direction = direction, Length = length };

        /// <summary>A ball that stands still.</summary>
        public static Search Area(DVec3 at, double radius) => new Search { Shape = new Solid { At = at, Radius = radius } };
    }

    /// <summary>An entity that a search has met.</summary>
    public readonly unsafe struct Found
    {
        private readonly MeshId id;
        private readonly uint kind;
        private readonly uint slot;
        private readonly byte* data;
        private readonly double distance;
        private readonly DVec3 point;
        private readonly DVec3 normal;

        /// <summary>Its id.</summary>
        public MeshId Id => id;

        /// <summary>How far along the line, or how far the two positions are apart.</summary>
        public double Distance => distance;

        /// <summary>Where its surface was met, or its position.</summary>
        public DVec3 Point => point;

        /// <summary>Straight out of that surface.</summary>
        public DVec3 Normal => normal;

        internal uint Kind => kind;

        internal uint Slot => slot;

        internal byte* Data => data;
    }

    /// <summary>All that a search has met. It lasts until the cell's next search, or the end of its handler.</summary>
    public readonly unsafe ref struct Findings
    {
        private readonly Cell cell;
        private readonly NativeFindings findings;
        private readonly long version;
        private readonly bool isFar;

        internal Findings(Cell cell, NativeFindings findings, bool isFar)
        {
            (this.cell, this.findings, this.isFar, version) = (cell, findings, isFar, cell.VersionOf(isFar));
        }

        /// <summary>How many entities it has met.</summary>
        public int Count => (int)findings.Count;

        /// <summary>Where the level has stopped the line, if it has.</summary>
        public Found? Wall => findings.Wall == null ? null : Fetch(findings.Wall);

        /// <summary>One of them: nearest first, then by id.</summary>
        public Found this[int index] =>
            (uint)index < Count ? Fetch(findings.Found + index) : throw new ArgumentOutOfRangeException(nameof(index));

        /// <summary>Its object, if this cell has one.</summary>
        public Entity? EntityAt(int index) => cell.At(this[index].Slot);

        /// <summary>Reads what others may read of it, if the search was far and it is of this kind.</summary>
        public bool TryRead<T>(int index, T into) where T : class, new()
        {
            Found found = this[index];
            bool canRead = found.Data != null && found.Kind == cell.Types.NumberOf(typeof(T));
            if (canRead)
            {
                cell.Types.LayoutOf<T>().Read(found.Data, into);
            }
            return canRead;
        }

        private Found Fetch(Found* found) => cell.VersionOf(isFar) == version
            ? *found
            : throw new CellmeshException(Problem.Gone, "later findings have taken the place of these");
    }
}
