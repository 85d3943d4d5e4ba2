// The library, used and misused: one cell and one client. Its arguments are the mesh address and the URL of a `dev --cells 0`.
using System.Reflection.Metadata;
using System.Reflection.PortableExecutable;
using System.Runtime.CompilerServices;
using Cellmesh;
using Tests;

if (args is ["surface"])
{
    Console.WriteLine(string.Join('\n', Surface.Lines(typeof(Cell).Assembly)));
    return;
}

Game game = new Game("all") { TickRate = 20, GroupRadius = 2 }
    .Enum<Mood>().Kind<Hero>().Kind<Cart>().Input<Stick>()
    .Message<Note>().Message<Loan>().Message<Question>().Message<Shout>().Message<Bang>()
    .Solid(new Solid { At = new(500, 2, 3), HalfSides = new(1, 1, 1) })
    .Triangles([new(-9, 7, -9), new(9, 7, -9), new(0, 7, 19)]).Data("map", [1]);

Require(Forbidden(typeof(Cell)) is [] && Forbidden(typeof(System.Text.RegularExpressions.Regex)) is not []);
Require(!RuntimeFeature.IsDynamicCodeSupported);
Fails(Problem.Invalid, "Unbounded.Text needs a MaxLength", () => new Game("g").Kind<Unbounded>());
Fails(Problem.Invalid, "needs Game.Enum<Mood>()", () => new Game("g").Kind<Hero>());
Fails(Problem.Invalid, "Unknown.When is a System.DateTime", () => new Game("g").Kind<Unknown>());
Fails(Problem.Invalid, "`max_hp` in `enemy_npc`", () => _ = new Cell(new Game("g").Kind<EnemyNPC>(), args[0]));
Fails(Problem.Invalid, "the tick rate is 999", () => _ = new Cell(new Game("g") { TickRate = 999 }, args[0]));

using var cell = new Cell(game, args[0]);
(var heroes, var carts, var log) = (cell.Entities<Hero>(), cell.Entities<Cart>(), new List<int>(1000));
(MeshId heroId, MeshId farId, Entity<Hero>? player, Client? client) = (default, default, null, null);
(var note, var stick, var seen) = (new Note(), new Stick { Value = 1 }, new Hero());
Fails(Problem.WrongKind, "Note is no kind", () => cell.Entities<Note>());
Fails(Problem.WrongKind, "not the Reply of Loan", () => cell.OnOffer<Cart, Loan, Bang>((_, _, _) => null));
cell.Founded += () => (heroId, farId, _) = (cell.Spawn(Hero.Sample(1)), cell.Spawn(Hero.Sample(400)), cell.Spawn(new Cart { At = new(5, 2, 3) }));
cell.Joining += join =>
{
    if (join.Name == "foe")
    {
        join.Refuse("not you");
    }
    else if (join.Player is null)
    {
        Hero newcomer = Hero.Sample(1);
        newcomer.Word = join.Name == "lengthy" ? join.Name : newcomer.Word;
        join.Spawn(newcomer);
    }
};
cell.On<Hero, Note>((entity, message, _) =>
{
    log.Add(message.Value >= 0 ? message.Value : throw new TimeoutException());
    entity.State.Yaw = message.Value;
});
cell.OnUndelivered<Hero, Note>((_, message, _) => log.Add(100 + message.Value));
cell.On<Cart, Note>((cart, _, _) => cart.Despawn());
cell.OnOffer<Cart, Loan, Note>((_, loan, _) => loan.Value > 3 ? new Note { Value = loan.Value * 2 } : null);
cell.OnSettled<Hero, Loan, Note>((_, loan, reply) => log.Add(reply?.Value ?? -loan.Value));
cell.OnFindings<Hero, Note>((_, message, met) =>
    log.Add(met is { Count: 1, Wall.Point.X: > 498 } && met[0].Id == farId && met.TryRead(0, seen) ? message.Value : 0));
cell.OnRequest<Hero, Question, Note>((_, question) => new Note { Value = question.Value + 1 });
cell.OnPlayer<Hero, Shout>((_, shout) => log.Add(shout.Value));
cell.OnInput<Hero, Stick>((entity, input, info) => player = info.IsFresh && input.Value == 1 ? entity : player);
cell.OnLeft<Hero>(_ => log.Add(999));

while (!cell.BeginTick(TimeSpan.FromSeconds(1)))
{
}
Await(() => heroes.Owned.Length == 2);
(Entity<Hero> hero, Entity<Cart> cart) = (heroes.Owned.ToArray().Single(it => it.Id == heroId), carts.Owned[0]);
Require(hero.State.IsSample && hero.State.At.Z == 3);

// What cannot be written does not keep the tick from ending.
hero.State.Word = "ééé";
Fails(Problem.Invalid, "Hero.Word has a length of 6", cell.EndTick);
Fails(Problem.WrongState, "no tick", hero.Despawn);
hero.State.Word = "éa";
while (!cell.BeginTick(TimeSpan.FromSeconds(1)))
{
}

hero.WriteBlob([1, 2, 3]);
byte[] blob = new byte[4];
Require(hero.ReadBlob(blob) == 3 && blob is [1, 2, 3, 0] && hero.RandomBits() != hero.RandomBits());
Require(hero.Nearby(9) is { Count: 1 } near && near.EntityAt(0) == cart && near[0].Distance == 4);
Require(hero.Query(Search.Ray(hero.State.At, new(0, 1, 0), 9)) is { Count: 0, Wall.Distance: > 4.9 and < 5.1 });
Require(hero.Query(Search.Ray(hero.State.At, new(1, 0, 0), 9))[0].Distance is > 2.9 and < 3.1);
Require(hero.Query(Search.Area(hero.State.At, 9) with { Ignored = [cart.Id] }).Count == 0);
Fails(Problem.Gone, "later findings", () =>
{
    Findings first = hero.Nearby(9);
    hero.Nearby(9);
    _ = first[0];
});
Expect([1], () => hero.Ask(Search.Ray(hero.State.At, new(1, 0, 0), 999) with { Only = "vitals" }, new Note { Value = 1 }));
Require(seen is { At.X: 400, Health: 50, Key: [] });

// One that rests is written when a handler has run, and not otherwise.
Entity<Hero> far = heroes.Owned.ToArray().Single(it => it.Id == farId);
far.IsResting = true;
Expect([2], () => hero.Affect(Search.Area(new(400, 0, 0), 9), new Note { Value = 2 }));
NextTick();
far.State.Yaw = 9;
Expect([1], () => hero.Ask(Search.Ray(new(300, 2, 3), new(1, 0, 0), 999), new Note { Value = 1 }));
Require(seen.Yaw == 2);
Expect([-3], () => hero.Offer(cart.Id, new Loan { Value = 3 }));
Expect([8], () => hero.Offer(cart.Id, new Loan { Value = 4 }));
Expect([5], () => hero.Remind(cell.Tick + 2, new Note { Value = 5 }));

// A handler that throws loses no later message.
hero.Send(hero.Id, new Note { Value = -1 });
hero.Send(hero.Id, new Note { Value = 6 });
log.Clear();
try
{
    Await(() => false);
}
catch (TimeoutException)
{
    Require(cell.BeginTick(TimeSpan.Zero) && log is [6]);
}

MeshId childId = hero.Spawn(new Cart { At = new(1, 0, 3) });
Await(() => carts.Owned.Length == 2);
Entity<Cart> child = carts.Owned.ToArray().Single(it => it.Id == childId);
Expect([107], () => Array.ForEach([6, 7], value => hero.Send(childId, new Note { Value = value })));
Fails(Problem.Gone, "has been destroyed", child.Detach);
Require(carts.All.Length == 1 && !child.IsOwned);

cart.Pin(true);
hero.Attach(cart.Id, new(0, 0, 1));
Require(hero.IsAttaching);
Await(() => hero.Carrier == cart.Id);
MeshId[] riders = new MeshId[2];
Require(hero.State.At is { X: 5, Z: 4 } && cart.GetRiders(riders) == 1 && riders[0] == hero.Id);
hero.Teleport(new(20, 0, 0));
Await(() => hero.State.At.X == 20 && hero.Carrier is null);

Fails(Problem.Disconnected, "not you", () => JoinAs("foe"));
Fails(Problem.Disconnected, "Hero.Word has a length of 7", () => JoinAs("lengthy"));
client = JoinAs("friend");
(var shown, int told, int bangs) = (client.Entities<Hero>(), 0, 0);
client.Predict<Hero, Stick>((_, _, _) => throw new TimeoutException());
uint request = client.Request(new Question { Value = 8 });
client.On<Note>((message, _, number) => told += number == (message.Value == 9 ? request : 0) ? message.Value : 1000);
client.On<Bang>((_, _, _) => bangs++);
try
{
    Await(() => false);
}
catch (TimeoutException)
{
    client.Predict<Hero, Stick>((state, input, dt) => state.At = new(state.At.X, state.At.Y + (input.Value * dt), state.At.Z));
}
Expect([11], () => client.Send(new Shout { Value = 11 }));
Await(() => player is not null);
player!.JoinChannel("red");
player.JoinChannel("blue");
player.LeaveChannel("blue");
Await(() => true);
player.Tell(new Note { Value = 10 });
player.TellChannel("red", new Note { Value = 20 });
hero.TellChannel("blue", new Note { Value = 1000 });
hero.TellZone(new Note { Value = 40 });
// The cell never moves the player, so only the prediction can have.
Await(() => told == 79 && shown.All.Length == 3 && shown.Owned is [{ State: { IsSample: true, At.Y: > 2 } }]);
Require(client.Id == player.Id && client.Time > 0 && client.Speed > 0 && !client.IsResuming);

(var bang, long garbage) = (new Bang(), 0);
for (int round = 0; round < 2; round++)
{
    log.Clear();
    garbage = GC.GetAllocatedBytesForCurrentThread();
    for (int ticks = 0; ticks < 20; ticks++, NextTick())
    {
        hero.Send(player.Id, note);
        hero.Emit(bang);
        hero.TellChannel("red", note);
        hero.WriteBlob(blob);
        hero.Query(Search.Area(hero.State.At, 9) with { Only = "cart" });
    }
    garbage = GC.GetAllocatedBytesForCurrentThread() - garbage;
}
Require(garbage == 0 && log.Count > 10 && bangs > 0, $"{garbage} bytes of garbage");

player.HandPlayerTo(hero.Id, note);
Await(() => player == hero && client.Id == hero.Id);
hero.Kick("enough");
Fails(Problem.Disconnected, "enough", () => Await(() => false));
Require(shown.All.IsEmpty && log.Contains(999));
client.Dispose();
cell.Stop();
for (cell.EndTick(); !cell.IsFinished;)
{
    if (cell.BeginTick(TimeSpan.FromSeconds(1)))
    {
        cell.EndTick();
    }
}

void NextTick()
{
    cell.EndTick();
    while (!cell.BeginTick(TimeSpan.FromSeconds(1)))
    {
    }
    client?.Update();
    if (client?.Id is not null)
    {
        client.SendInput(stick);
    }
}

void Await(Func<bool> holds, [CallerLineNumber] int line = 0)
{
    int ticks = 0;
    do
    {
        Require(ticks++ < 1000, "it did not happen", line);
        NextTick();
    }
    while (!holds());
}

void Expect(int[] expected, Action act, [CallerLineNumber] int line = 0)
{
    log.Clear();
    act();
    Await(() => log.Count >= expected.Length, line);
    Require(log.SequenceEqual(expected), string.Join(' ', log), line);
}

Client JoinAs(string name)
{
    Task<Client> joining = Task.Run(() => new Client(game, args[1], name));
    Await(() => joining.IsCompleted);
    return joining.GetAwaiter().GetResult();
}

static void Require(bool holds, [CallerArgumentExpression(nameof(holds))] string words = "", [CallerLineNumber] int line = 0) =>
    _ = holds ? 0 : throw new InvalidOperationException($"line {line}: {words}");

static void Fails(Problem problem, string words, Action act, [CallerLineNumber] int line = 0)
{
    try
    {
        act();
        Require(false, "it did not fail", line);
    }
    catch (CellmeshException error)
    {
        Require(error.Problem == problem && error.Message.Contains(words), error.Message, line);
    }
}

// What the assembly of a type uses that makes code at run time.
static string[] Forbidden(Type type)
{
    using var file = new PEReader(File.OpenRead(type.Assembly.Location));
    MetadataReader reader = file.GetMetadataReader();
    var names = reader.TypeReferences.Select(it => reader.GetString(reader.GetTypeReference(it).Namespace))
        .Concat(reader.MemberReferences.Select(it => reader.GetString(reader.GetMemberReference(it).Name)));
    string[] forbidden = ["System.Reflection.Emit", "System.Linq.Expressions", "Microsoft.CSharp.RuntimeBinder", "MakeGenericType", "MakeGenericMethod", "MakeArrayType"];
    return names.Intersect(forbidden).ToArray();
}
