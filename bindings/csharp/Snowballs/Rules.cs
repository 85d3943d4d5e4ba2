using System.Numerics;
using Cellmesh;

namespace Snowballs;

[Kind(Sense = Rules.Reach, MaxSpeed = 6, BlobSize = 16, IsPredicted = true)]
internal sealed class Thrower
{
    [Position] public DVec2 At { get; set; }
    [Field(MaxLength = 16)] public string Name { get; set; } = "";
    [Field] public bool IsRobot { get; set; }
    [Field(Audience = Audience.Owner)] public uint Thrown { get; set; }
    [Field] public uint Hits { get; set; }
    [Field(Audience = Audience.Private)] public MeshId HitBy { get; set; }
    [Field(Audience = Audience.Private)] public long HitAt { get; set; }

    /// <summary>A robot's. It is no field, and travels in the blob.</summary>
    public Mind[] Mind { get; } = new Mind[1];
}

internal sealed class Controls
{
    [Field] public Vector2 Way { get; set; }
    [Field] public bool Throws { get; set; }
}

internal sealed class Hit
{
    [Field] public byte Force { get; set; }
}

internal record struct Mind(double Heading, ulong Age);

/// <summary>A snowball fight, as it would be on one server.</summary>
internal static class Rules
{
    public const double Side = 60;
    public const double Reach = 8;
    private const double Speed = 5;

    public static Game Game => new Game("snowballs") { Bounds = (default, new DVec2(Side, Side)) }
        .Kind<Thrower>().Input<Controls>().Message<Hit>();

    public static Thrower Robot(int index) => new() { At = new((index % 20 * 3) + 1, (index / 20 * 6) + 3), IsRobot = true };

    public static Thrower Player(string name) =>
        new() { At = new(Side / 2, Side / 2), Name = System.Text.Encoding.UTF8.GetByteCount(name) <= 16 ? name : "" };

    /// <summary>Once a second it throws, and turns: towards the middle if it is at the edge.</summary>
    public static void Think(Thrower self, ulong id, Controls controls)
    {
        ref Mind mind = ref self.Mind[0];
        (double x, double y) = ((Side / 2) - self.At.X, (Side / 2) - self.At.Y);
        controls.Throws = (++mind.Age + id) % 30 == 0;
        if (controls.Throws)
        {
            bool isAtEdge = Math.Max(Math.Abs(x), Math.Abs(y)) > (Side / 2) - 1;
            mind.Heading = isAtEdge ? Math.Atan2(y, x) : mind.Heading + (id % 100 / 16.0);
        }
        controls.Way = new((float)Math.Cos(mind.Heading), (float)Math.Sin(mind.Heading));
    }

    public static void Walk(Thrower self, Controls controls, double dt)
    {
        (double x, double y) = (controls.Way.X, controls.Way.Y);
        double step = Speed * dt / Math.Max(1, Math.Sqrt((x * x) + (y * y)));
        self.At = new(Math.Clamp(self.At.X + (x * step), 0, Side), Math.Clamp(self.At.Y + (y * step), 0, Side));
    }
}
