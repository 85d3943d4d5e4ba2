//! Recording a movement step, so that a page's can be held to it.

use crate::__private::to_record;
use crate::{Entity, Error, Game, Message};

/// What a movement step makes of some entities and inputs, as JSON for `checkSteps` in the browser client. With that a
/// test holds a page's step to this one, which is as for a [`Predictor`](crate::client::Predictor).
pub fn record_steps<T: Entity, I: Message>(
    game: &Game,
    step: impl Fn(&mut T, &I, f64),
    cases: impl IntoIterator<Item = (T, I)>,
) -> Result<String, Error> {
    let schema = game.schema()?.for_clients();
    let is_sound = |index: &u16| {
        schema.input == Some(I::TAG) && !schema.kinds[usize::from(*index)].sight.predicted.is_empty()
    };
    let problem = || {
        Error::new(format!("`{}` must be a predicted kind of the game, and `{}` its input", T::NAME, I::NAME))
    };
    let index = schema.kind_index(T::TAG).filter(is_sound).ok_or_else(problem)?;
    let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    let own = |entity: &T| {
        let mut record = Vec::new();
        schema.kinds[usize::from(index)].write_own(
            entity.position().unwrap_or_default(),
            &to_record(entity),
            &mut record,
        );
        hex(&record)
    };
    let steps = cases.into_iter().map(|(mut entity, input)| {
        let before = own(&entity);
        step(&mut entity, &input, schema.rules.dt());
        [before, hex(&to_record(&input)), own(&entity)]
    });
    let steps: Vec<_> = steps.collect();
    Ok(serde_json::json!({ "schema": hex(&cellmesh_wire::encode(&schema)), "kind": index, "steps": steps })
        .to_string())
}
