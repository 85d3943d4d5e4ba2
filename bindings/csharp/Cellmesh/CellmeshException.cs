namespace Cellmesh
{
    /// <summary>What sort of thing has gone wrong.</summary>
    public enum Problem
    {
        /// <summary>Something is missing.</summary>
        Null = -1,
        /// <summary>The entity has been destroyed, or the findings replaced.</summary>
        Gone = -2,
        /// <summary>An entity or a class is of another kind than the call needs.</summary>
        WrongKind = -3,
        /// <summary>The entity is a ghost.</summary>
        NotOwned = -4,
        /// <summary>A value or a declaration is unsound.</summary>
        Invalid = -5,
        /// <summary>The call cannot be made now: outside a tick, say.</summary>
        WrongState = -6,
        /// <summary>The mesh cannot be reached, has refused, or has ended the visit.</summary>
        Disconnected = -7,
        /// <summary>The library has a bug. The cell or the client can then only be disposed of.</summary>
        Panic = -8,
    }

    /// <summary>A call has failed. The message names the cause.</summary>
    public sealed class CellmeshException : System.Exception
    {
        internal CellmeshException(Problem problem, string message) : base(message) => Problem = problem;

        /// <summary>What sort of failure it is.</summary>
        public Problem Problem { get; }
    }
}
