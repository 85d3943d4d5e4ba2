// .NET Standard lacks these. Its trimmer knows them by name, and then keeps the properties of declared classes.
namespace System.Diagnostics.CodeAnalysis
{
    [Flags]
    internal enum DynamicallyAccessedMemberTypes
    {
        All = -1,
    }

    [AttributeUsage(AttributeTargets.GenericParameter)]
    internal sealed class DynamicallyAccessedMembersAttribute : Attribute
    {
        public DynamicallyAccessedMembersAttribute(DynamicallyAccessedMemberTypes memberTypes) => MemberTypes = memberTypes;

        public DynamicallyAccessedMemberTypes MemberTypes { get; }
    }
}

// Apart, so that a script which uses both Cellmesh and Unity's own attribute can name that.
namespace Cellmesh.Stripping
{
    /// <summary>Unity strips nothing that has an attribute of this name, or one derived from it.</summary>
    [System.AttributeUsage(System.AttributeTargets.All)]
    public abstract class PreserveAttribute : System.Attribute
    {
    }
}
