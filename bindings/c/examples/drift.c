// The game of drift.rs.
#include <cellmesh.h>
#include <stdio.h>
#include <stdlib.h>

#define COUNT 10000
#define SIDE 1000.0

typedef struct {
    double at[2], way[2];
    float yaw;
    uint8_t health;
} Drifter;

// The one cell owns them all, so their slots are from 0 to COUNT.
static cellmesh_entity ids[COUNT];
static Drifter drifters[COUNT];

static cellmesh_status check(cellmesh_status status) {
    if (status < 0) fprintf(stderr, "error: %s\n", cellmesh_error()), exit(1);
    return status;
}

int main(void) {
    const cellmesh_field fields[] = {CELLMESH_FIELD(Drifter, at, CELLMESH_POSITION2),
                                     CELLMESH_FIELD(Drifter, yaw, CELLMESH_ANGLE),
                                     CELLMESH_FIELD(Drifter, health, CELLMESH_U8),
                                     CELLMESH_FIELD(Drifter, way, CELLMESH_DVEC2, .audience = CELLMESH_PRIVATE)};
    const cellmesh_kind declaration = {
        .name = "drifter", CELLMESH_STRUCT(Drifter, fields), .sense = 10, .max_speed = 8};
    cellmesh_game *game;
    cellmesh_cell *cell;
    cellmesh_type kind;
    check(cellmesh_game_new(CELLMESH_ABI_VERSION, &(cellmesh_rules){.name = "drift", .high = {SIDE, SIDE}}, &game));
    check(cellmesh_add_kind(game, &declaration, &kind));
    check(cellmesh_cell_join(game, NULL, &cell));
    for (size_t owned = 0;;) {
        cellmesh_tick tick;
        if (check(cellmesh_begin_tick(cell, 0.1, &tick)) != CELLMESH_OK) continue;
        for (cellmesh_event event; check(cellmesh_next_event(cell, &event)) == CELLMESH_OK;) {
            for (int i = 0; event.type == CELLMESH_FOUNDING && i < COUNT; i++) {
                Drifter new = {{i % 100 * 10 + 5, i / 100 * 10 + 5}, {i % 7 - 3.5, i % 11 - 5.5}, 0, 100};
                check(cellmesh_spawn(cell, 0, kind, &new, NULL));
            }
            if (event.type == CELLMESH_PROMOTE && event.slot < COUNT)
                ids[event.slot] = event.entity, drifters[event.slot] = *(const Drifter *)event.data, owned++;
        }
        for (Drifter *it = drifters; it < drifters + owned; it++) {
            for (int axis = 0; axis < 2; axis++) {
                it->at[axis] += it->way[axis] * tick.dt;
                if (it->at[axis] < 0 || it->at[axis] > SIDE) it->way[axis] = -it->way[axis];
            }
            it->yaw += 0.01f;
        }
        check(cellmesh_write(cell, kind, NULL, ids, owned, drifters, 0));
        check(cellmesh_end_tick(cell));
    }
}
