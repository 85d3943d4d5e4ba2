// The README's samples, which are compiled and not run.
#include "../snowballs/game.h"
#include <cellmesh.h>

extern cellmesh_type THROWER, HIT;
extern Thrower throwers[];
extern Controls controls[];
extern cellmesh_entity ids[];
extern const Hit hit;
Thrower *nearest(int index);
void send_to_clients(void), sleep_until_the_next_tick(void), run_what_is_owned(double dt);
void handle(const cellmesh_event *event);

void on_one_server(int count, double dt, int64_t tick) {
    for (;;) {
        for (int i = 0; i < count; i++) {
            walk(&throwers[i], &controls[i], dt);
            if (controls[i].throws) suffer(nearest(i), &hit, i, tick);
        }
        send_to_clients();
        sleep_until_the_next_tick();
    }
}

void declare(cellmesh_game *game) {
    const cellmesh_field fields[] = {CELLMESH_FIELD(Thrower, at, CELLMESH_POSITION2),
                                     CELLMESH_FIELD(Thrower, thrown, CELLMESH_U32, .audience = CELLMESH_OWNER)};
    const cellmesh_kind kind = {.name = "thrower", CELLMESH_STRUCT(Thrower, fields), .sense = 8, .max_speed = 6};
    cellmesh_add_kind(game, &kind, &THROWER);
}

void keep_time(cellmesh_cell *cell, size_t count) {
    cellmesh_status status;
    cellmesh_tick tick;
    cellmesh_event event;
    while ((status = cellmesh_begin_tick(cell, 0.1, &tick)) >= 0 && status != CELLMESH_FINISHED) {
        if (status == CELLMESH_NOTHING) continue;
        while (cellmesh_next_event(cell, &event) == CELLMESH_OK) handle(&event);
        run_what_is_owned(tick.dt);
        cellmesh_write(cell, THROWER, NULL, ids, count, throwers, 0);
        cellmesh_end_tick(cell);
    }
}

void throw_one(cellmesh_cell *cell, cellmesh_entity id) {
    cellmesh_findings near = {0};
    cellmesh_nearby(cell, id, 8, &near);
    if (near.count > 0) cellmesh_send(cell, id, near.found[0].entity, HIT, &hit);
}
