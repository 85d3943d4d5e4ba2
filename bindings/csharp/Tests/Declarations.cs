using System.Numerics;
using Cellmesh;

namespace Tests;

internal enum Mood { Calm, VeryCross }

internal class Being
{
    public byte Health { get => Points; set => Points = value; }

    [Field(Group = "vitals")] private byte Points { get; set; }
}

[Kind(Sense = 10, MaxSpeed = 10, Radius = 0.5, BlobSize = 4, IsPredicted = true, TurnedBy = nameof(Turn))]
internal sealed class Hero : Being
{
    [Position] public DVec3 At { get; set; }
    [Field(IsAngle = true)] public float Yaw { get; set; }
    [Field(Audience = Audience.Server)] public Quaternion Turn { get; set; }
    [Field] public Mood Mood { get; set; }
    [Field(MaxLength = 3)] public List<short>? Scores { get; set; }
    [Field] public MeshId? Friend { get; set; }
    [Field] public Vector3? Goal { get; set; }
    [Field(MaxLength = 4)] public string? Word { get; set; }
    [Field(MaxLength = 5, Audience = Audience.Owner)] public byte[]? Key { get; set; }

    public bool IsSample => Mood == Mood.VeryCross && Scores is [-1, 2] && Friend?.Bits == 77 && Goal is null && Word == "éa"
        && Key is [9, 0, 7] && Health == 50;

    public static Hero Sample(double x) => new()
    {
        At = new(x, 2, 3),
        Turn = Quaternion.Identity,
        Mood = Mood.VeryCross,
        Scores = [-1, 2],
        Friend = new(77),
        Word = "éa",
        Key = [9, 0, 7],
        Health = 50,
    };
}

[Kind(MaxSpeed = 10, HalfSides = [1, 1, 1])]
internal sealed class Cart
{
    [Position] public DVec3 At { get; set; }
}

[Message(Returns = true)]
internal class Note
{
    [Field] public int Value { get; set; }
}

[Message(Reply = typeof(Note))]
internal sealed class Loan : Note;

[Message(Reply = typeof(Note), IsFromPlayers = true)]
internal sealed class Question : Note;

[Message(IsFromPlayers = true)]
internal sealed class Shout : Note;

[Message]
internal sealed class Stick : Note;

[Message(Range = 50)]
internal sealed class Bang;

internal sealed class Unbounded
{
    [Field] public string Text { get; set; } = "";
}

internal sealed class Unknown
{
    [Field] public DateTime When { get; set; }
}

internal sealed class EnemyNPC
{
    [Field(Step = 1)] public bool MaxHP { get; set; }
}
