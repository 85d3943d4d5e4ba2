// The server. Start as many as you like.
#include "schema.h"
#include <signal.h>

static struct Object {
    cellmesh_entity id;
    bool is_owned;
    Thrower state;
    Mind mind;
    Controls controls;
} objects[MOST_OBJECTS];
static volatile sig_atomic_t is_stopping;
static void stop(int signal) { is_stopping = signal; }

static void handle(cellmesh_cell *cell, const cellmesh_event *event, int64_t tick) {
    if (event->slot >= MOST_OBJECTS) exit(1);
    struct Object *it = &objects[event->slot];
    Thrower new;
    if (event->type == CELLMESH_PROMOTE) {
        *it = (struct Object){.id = event->entity, .is_owned = true, .state = *(const Thrower *)event->data};
        check(cellmesh_read_blob(cell, it->id, &it->mind, sizeof it->mind, NULL));
    }
    if (event->type == CELLMESH_UPDATE) it->state = *(const Thrower *)event->data;
    if (event->type == CELLMESH_DEMOTE) it->is_owned = false;
    if (event->type == CELLMESH_INPUT) it->controls = *(const Controls *)event->data;
    if (event->type == CELLMESH_JOIN)
        new = player(event->name), check(cellmesh_admit(cell, event->number, THROWER, &new));
    for (int i = 0; event->type == CELLMESH_FOUNDING && i < ROBOTS; i++)
        new = robot(i), check(cellmesh_spawn(cell, 0, THROWER, &new, NULL));
    if (event->type == CELLMESH_MESSAGE) {
        suffer(&it->state, event->data, event->sender, tick);
        check(cellmesh_tell(cell, it->id, CELLMESH_TO_PLAYER, NULL, HIT, event->data));
    }
}

static void run(cellmesh_cell *cell, struct Object *it, double dt) {
    cellmesh_findings near = {0};
    if (it->state.is_robot) it->controls = think(&it->mind, &it->state, it->id);
    walk(&it->state, &it->controls, dt);
    if (it->controls.throws) check(cellmesh_nearby(cell, it->id, REACH, &near));
    if (near.count > 0) it->state.thrown++, check(cellmesh_send(cell, it->id, near.found[0].entity, HIT, &(Hit){1}));
    check(cellmesh_write(cell, THROWER, NULL, &it->id, 1, &it->state, 0));
    check(cellmesh_write_blob(cell, it->id, &it->mind, sizeof it->mind));
}

int main(void) {
    cellmesh_game *game = declare();
    cellmesh_cell *cell;
    cellmesh_tick tick;
    check(cellmesh_cell_join(game, NULL, &cell));
    signal(SIGINT, stop), signal(SIGTERM, stop);
    for (cellmesh_status status; (status = check(cellmesh_begin_tick(cell, 0.1, &tick))) != CELLMESH_FINISHED;) {
        if (is_stopping) check(cellmesh_cell_stop(cell));
        if (status == CELLMESH_NOTHING) continue;
        for (cellmesh_event event; check(cellmesh_next_event(cell, &event)) == CELLMESH_OK;)
            handle(cell, &event, tick.number);
        for (int slot = 0; slot < MOST_OBJECTS; slot++)
            if (objects[slot].is_owned) run(cell, &objects[slot], tick.dt);
        check(cellmesh_end_tick(cell));
    }
    return check(cellmesh_cell_free(cell)), check(cellmesh_game_free(game));
}
