// The README's samples, which are compiled and not run.
using Cellmesh;

#pragma warning disable CA1852 // The samples are shorter without `sealed`.
namespace Tests.Manual;

[Kind(Sense = 8, MaxSpeed = 6, IsPredicted = true)]
class Thrower
{
    [Position] public DVec2 At { get; set; }
    [Field] public uint Hits { get; set; }
}

class Hit { [Field] public byte Force { get; set; } }

class Controls { [Field] public bool Throws { get; set; } }

static class Rules
{
    public static void Walk(Thrower self, Controls controls, double dt) => self.At = new(self.At.X + dt, self.At.Y);
}

static class Samples
{
    public static void OnOneServer(Thrower[] throwers, Controls controls, double dt, Func<Thrower, Thrower> Nearest)
    {
        foreach (Thrower thrower in throwers)
        {
            Rules.Walk(thrower, controls, dt);
            if (controls.Throws) Nearest(thrower).Hits++;
        }
    }

    public static void Serve(Action<Entity<Thrower>> Run)
    {
        var game = new Game("snowballs").Kind<Thrower>().Input<Controls>().Message<Hit>();
        using var cell = new Cell(game);
        var throwers = cell.Entities<Thrower>();
        cell.Joining += join => join.Spawn(new Thrower());
        while (!cell.IsFinished)
        {
            if (!cell.BeginTick(TimeSpan.FromSeconds(0.1))) continue;
            foreach (Entity<Thrower> thrower in throwers.Owned) Run(thrower);
            cell.EndTick();
        }
    }

    public static void Throw(Cell cell, Hit snowball, Entity<Thrower> thrower)
    {
        if (thrower.Nearby(8) is { Count: > 0 } near) thrower.Send(near[0].Id, snowball);

        cell.On<Thrower, Hit>((thrower, hit, sender) => thrower.State.Hits += hit.Force);
    }

    public static void Play(Game game)
    {
        using var client = new Client(game, "http://127.0.0.1:4700", "Ada");
        client.Predict<Thrower, Controls>(Rules.Walk);
    }
}
