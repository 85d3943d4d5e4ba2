//! Mistakes in a game's declaration and settings are named when it starts.

use cellmesh::sim::Simulation;
use cellmesh::{Blob, Context, DVec2, Entity, Game, Group, Handle, List, Settings, Text, Think};

use crate::harness::{Actor, Note};

#[derive(Entity)]
struct Scroll {
    #[field(position)]
    at: DVec2,
    words: Text<70_000>,
}

impl Think for Scroll {
    fn think(&mut self, _: &mut Context) {}
}

#[derive(Group)]
struct Clapper {}

#[derive(Group)]
struct Rope {}

#[derive(Entity)]
struct Bell {
    #[field(group)]
    clapper: Clapper,
    #[field(group)]
    rope: Rope,
}

impl Think for Bell {
    fn think(&mut self, world: &mut Context) {
        world.tell(Note { value: 1 });
    }
}

impl Handle<Note> for Clapper {
    fn handle(&mut self, _: Note, _: &mut Context) {}
}

impl Handle<Note> for Rope {
    fn handle(&mut self, _: Note, _: &mut Context) {}
}

#[test]
#[should_panic(expected = "`note` is sent, and is in no `.on()` or `.tells()`")]
fn a_message_of_an_undeclared_type_cannot_be_sent() {
    let game = Game::new("belfry")
        .kind::<Bell>()
        .on_start(|world| _ = world.spawn(Bell { clapper: Clapper {}, rope: Rope {} }));
    Simulation::builder(&game).start().unwrap().step();
}

#[test]
fn an_unsound_game_does_not_start() {
    let game = || Game::new("faulty");
    for (game, cause) in [
        (game().kind::<Actor>().kind::<Actor>(), "actor"),
        (game().on::<Actor, Note>(), "`actor` has a handler, and is in no `.kind()`"),
        (
            game().kind::<Actor>().on::<Actor, Note>().on::<Actor, Note>(),
            "`actor` has two handlers for one message",
        ),
        (game().kind::<Bell>().on::<Clapper, Note>().on::<Rope, Note>(), "from `clapper` and `rope`"),
        (game().job(|note: Note, _| note).job(|note: Note, _| note), "two jobs take `note`"),
        (game().update_rate(7), "7 updates a second do not divide 30 ticks"),
        (game().tick_rate(0), "tick rate"),
        (game().far_ticks(1), "far ticks"),
        (game().kind_with::<Actor>(|kind| kind.sense(f64::NAN)), "actor"),
        (game().kind::<Scroll>(), "scroll"),
        (game().budget_bytes_per_s(10), "budget"),
        (game().kind::<Actor>().tick_rate(240).update_rate(240), "the budget gives each update 80"),
    ] {
        let error = Simulation::builder(&game).start().err().expect(cause).to_string();
        assert!(error.starts_with("the game `faulty` is unsound") && error.contains(cause), "{error}");
    }
}

#[test]
fn a_setting_must_be_known_and_in_range() {
    let error = |key, value| {
        let make = |settings: &mut Settings| {
            settings.number("wolves", 3, 0..=9u8)?;
            settings.choice("season", &["summer", "winter"])?;
            Ok(Game::new("woods"))
        };
        Settings::build(&[(key, value)], make).err().map(|error| error.to_string())
    };
    assert_eq!(error("wolves", "9"), None);
    assert_eq!(
        error("wolves", "1.5").unwrap(),
        "the setting `wolves` is \"1.5\"; it must be a whole number from 0 to 9"
    );
    assert_eq!(
        error("season", "fall").unwrap(),
        "the setting `season` is \"fall\"; it must be one of: summer, winter"
    );
    assert_eq!(
        error("bears", "1").unwrap(),
        "the game `woods` has no setting \"bears\"; it has `season`, `wolves`"
    );
}

#[test]
fn a_bounded_value_refuses_more_than_its_limit() {
    assert_eq!(Text::<3>::new("four").unwrap_err().to_string(), "4 bytes do not fit the limit of 3");
    assert_eq!(&*Text::<3>::truncated("añña"), "añ");
    assert!(Blob::<1>::new(&[1, 2]).is_err());
    assert_eq!(List::<u8, 1>::new([1]).unwrap().push(2), Err(2));
}
