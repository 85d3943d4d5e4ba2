namespace Cellmesh
{
    /// <summary>Names an entity for its whole life, on every cell and client. The default names none. Unity has taken the name EntityId.</summary>
    public readonly struct MeshId : System.IEquatable<MeshId>
    {
        /// <summary>The id with a number.</summary>
        public MeshId(ulong bits) => Bits = bits;

        /// <summary>The number that dumps show.</summary>
        public ulong Bits { get; }

        /// <summary>Whether two name the same entity.</summary>
        public static bool operator ==(MeshId one, MeshId other) => one.Bits == other.Bits;

        /// <summary>Whether they do not.</summary>
        public static bool operator !=(MeshId one, MeshId other) => one.Bits != other.Bits;

        /// <inheritdoc/>
        public bool Equals(MeshId other) => this == other;

        /// <inheritdoc/>
        public override bool Equals(object? obj) => obj is MeshId other && this == other;

        /// <inheritdoc/>
        public override int GetHashCode() => Bits.GetHashCode();

        /// <inheritdoc/>
        public override string ToString() => Bits.ToString(System.Globalization.CultureInfo.InvariantCulture);
    }

    /// <summary>A point or a direction in the plane.</summary>
    public readonly struct DVec2
    {
        /// <summary>One with these parts.</summary>
        public DVec2(double x, double y) => (X, Y) = (x, y);

        /// <summary>Its first part.</summary>
        public double X { get; }

        /// <summary>Its second.</summary>
        public double Y { get; }

        /// <summary>The same in space, where z is 0.</summary>
        public static implicit operator DVec3(DVec2 flat) => new DVec3(flat.X, flat.Y, 0);

        /// <inheritdoc/>
        public override string ToString() => (X, Y).ToString();
    }

    /// <summary>A point or a direction in space. Up is z.</summary>
    public readonly struct DVec3
    {
        /// <summary>One with these parts.</summary>
        public DVec3(double x, double y, double z) => (X, Y, Z) = (x, y, z);

        /// <summary>Its first part.</summary>
        public double X { get; }

        /// <summary>Its second.</summary>
        public double Y { get; }

        /// <summary>Its third.</summary>
        public double Z { get; }

        /// <inheritdoc/>
        public override string ToString() => (X, Y, Z).ToString();
    }
}
