/* The C API of cellmesh: a cell and a client for any engine. bindings/c/README.md in its source is the guide.
 *
 * - A call that fails returns a negative cellmesh_status, and cellmesh_error() says why. It has had no effect,
 *   unless it says so, or it is one on many entities and has gone on with the others.
 * - A handle that is null, freed or of another type is an error. So is using one on two threads at once.
 * - Other pointers must be null, or point to as much as the call says. Text is UTF-8, and ends with a zero.
 * - What is zero in a struct of options takes its default.
 * - A later version may have more statuses, and more members at the end of any struct. So give cellmesh_game_new
 *   the CELLMESH_ABI_VERSION that you were built with, and never what cellmesh_abi_version() returns.
 * - What the library points you to lasts until the next call of the same function with that handle.
 *
 * This file is generated from the Rust source. */

#ifndef CELLMESH_H
#define CELLMESH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Describes a member of a struct. After its type can come other members of cellmesh_field, in their order:
// CELLMESH_FIELD(Soldier, ammo, CELLMESH_U16, .audience = CELLMESH_OWNER)
#define CELLMESH_FIELD(Struct, member, ...) \
    {.name = #member, .offset = offsetof(Struct, member), .size = sizeof(((Struct *)0)->member), .type = __VA_ARGS__}
// Fills in the size and the fields of a cellmesh_kind or a cellmesh_message from an array of those.
#define CELLMESH_STRUCT(Struct, array) \
    .size = sizeof(Struct), .fields = (array), .field_count = sizeof(array) / sizeof((array)[0])

// The version of this header. A library serves programs that were built with its own version or an earlier one.
#define CELLMESH_ABI_VERSION 1

// How a call has ended. Errors are negative.
enum cellmesh_status
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // It has done what was asked.
    CELLMESH_OK = 0,
    // There is no event, or no tick yet.
    CELLMESH_NOTHING = 1,
    // The cell has been drained or has stopped, and will run no more ticks.
    CELLMESH_FINISHED = 2,
    // A pointer or a handle is null.
    CELLMESH_NULL = -1,
    // A handle has been freed, or an entity destroyed, or neither ever was.
    CELLMESH_GONE = -2,
    // A handle, a type or an entity is of another kind than the call needs.
    CELLMESH_WRONG_KIND = -3,
    // The entity is a ghost.
    CELLMESH_NOT_OWNED = -4,
    // A value or a declaration is unsound.
    CELLMESH_INVALID = -5,
    // The call cannot be made now: outside a tick, say, or while another is using the handle.
    CELLMESH_WRONG_STATE = -6,
    // The mesh cannot be reached, has refused, or has ended the visit.
    CELLMESH_DISCONNECTED = -7,
    // The library has a bug. The handle can then only be freed.
    CELLMESH_PANIC = -8,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum cellmesh_status cellmesh_status;
#else
typedef int32_t cellmesh_status;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What has happened. Pass over those that you do not know: later versions may have more.
enum cellmesh_event_type
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // Make an object for the entity, as a ghost. On a cell `data` is its struct, as for the next two.
    CELLMESH_CREATE = 1,
    // This cell now owns it, or this client drives it. A cell takes all of it from `data` and its blob, and runs it.
    CELLMESH_PROMOTE,
    // A ghost has changed. Or the mesh has moved an owned entity: it went too fast, has teleported, or rides.
    CELLMESH_UPDATE,
    // It is a ghost again. It has left as it was last written.
    CELLMESH_DEMOTE,
    // Drop the ghost's object. Its slot is free.
    CELLMESH_DESTROY,
    // The world is new. One cell is told, once, and spawns the first entities in this tick.
    CELLMESH_FOUNDING,
    // A player asks to come in. Answer `number` in this tick, or they look on.
    CELLMESH_JOIN,
    // `data` is the input of the entity's player for this tick.
    CELLMESH_INPUT,
    // `data` is a message from `sender`, or if that is 0, a timer.
    CELLMESH_MESSAGE,
    // The entity's message comes back, as its target, `sender`, is gone.
    CELLMESH_UNDELIVERED,
    // `sender` offers an exchange. It is declined unless cellmesh_reply comes before the next event.
    CELLMESH_OFFER,
    // The entity's offer in `data` has been settled. Take `reply`, or if that is null, take the offer back.
    CELLMESH_SETTLED,
    // `findings` answer a far query, which was asked with `data`.
    CELLMESH_FINDINGS,
    // `data` is from the entity's player. cellmesh_reply answers a request.
    CELLMESH_FROM_PLAYER,
    // The entity's player has gone. It has despawned, unless its kind is kept or outlives them.
    CELLMESH_LEFT,
    // The client is in another zone, which has `name`.
    CELLMESH_CROSSED,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum cellmesh_event_type cellmesh_event_type;
#else
typedef int32_t cellmesh_event_type;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// A game server. In each tick: begin, read all the events, run the game, write what it owns, end.
typedef struct cellmesh_cell cellmesh_cell;

// A connection to a world. In each frame: receive, read the events, send the input, read the entities, flush.
typedef struct cellmesh_client cellmesh_client;

// A game's declaration. Cells and clients copy it, so it can be freed once they have joined.
typedef struct cellmesh_game cellmesh_game;

// Where a cell joins. What is null comes from the variable named, or else suits `cellmesh dev --cells 0`.
typedef struct cellmesh_cell_options {
    // The masters' mesh addresses, with commas between: CELLMESH_CELL_MASTER.
    const char *master;
    // The mesh's secret: CELLMESH_SECRET.
    const char *secret;
    // Where it listens for other nodes: CELLMESH_CELL_MESH.
    const char *mesh;
    // Where they reach it, if that differs: CELLMESH_CELL_MESH_ADVERTISE.
    const char *mesh_advertise;
} cellmesh_cell_options;

// A tick.
typedef struct cellmesh_tick {
    // Its number. The first entities run in tick 1, and a new world's cells begin a few ticks before.
    int64_t number;
    // Its time since the start of the world, in seconds.
    double time;
    // Its length.
    double dt;
} cellmesh_tick;

// An entity's id: the same on every cell and client, for its whole life. 0 is none.
typedef uint64_t cellmesh_entity;

// What an entity rides on, and what rides on it, as of the last tick.
typedef struct cellmesh_ties {
    // Its carrier.
    cellmesh_entity carrier;
    // Its riders, in order of id.
    const cellmesh_entity *riders;
    // How many.
    size_t rider_count;
    // Whether it has asked to get on, and has neither done so nor failed.
    bool is_attaching;
} cellmesh_ties;

// A kind or a type of message. A game numbers them together from 1, as they are added.
typedef uint32_t cellmesh_type;

// An entity that a query has met.
typedef struct cellmesh_found {
    // Its id.
    cellmesh_entity entity;
    // Its kind.
    cellmesh_type kind;
    // The slot of its object, or UINT32_MAX if it has none here.
    uint32_t slot;
    // For a far query, its struct as others read it.
    const void *data;
    // How far along the line, or how far the two positions are apart.
    double distance;
    // Where its surface was met, or its position.
    double point[3];
    // Straight out of that surface.
    double normal[3];
} cellmesh_found;

// All that a query has met.
typedef struct cellmesh_findings {
    // The entities: nearest first, then by id.
    const struct cellmesh_found *found;
    // How many.
    size_t count;
    // Where the level has stopped the line, with an entity of 0; or null.
    const struct cellmesh_found *wall;
} cellmesh_findings;

// An event. What does not apply to its type is zero.
typedef struct cellmesh_event {
    // What has happened.
    cellmesh_event_type type;
    // The entity's kind.
    cellmesh_type kind;
    // The entity to which it has happened.
    cellmesh_entity entity;
    // A small number that only this entity has from CELLMESH_CREATE to CELLMESH_DESTROY, to index an array with.
    uint32_t slot;
    // The type of the message or the input.
    cellmesh_type message;
    // The struct of that, or else of the entity. Members that are no fields are zero.
    const void *data;
    // The other party.
    cellmesh_entity sender;
    // What an offer has been accepted with.
    const void *reply;
    // What a far query has met.
    struct cellmesh_findings findings;
    // The name that a joining player gave: any text of up to 64 bytes. For CELLMESH_CROSSED, the zone's.
    const char *name;
    // The id that their token proves. A guest has none.
    const char *player;
    // For an input, how many seconds old the player's picture was. Rewind their shots by it.
    double view_lag;
    // The number of a join, or on a client that of the request which a message answers.
    uint32_t number;
    // Whether an input is new. If none has come, the last repeats.
    bool is_fresh;
} cellmesh_event;

// The players who are told something.
typedef uint32_t cellmesh_hearers;

// A convex shape at a place: a box that is grown by a radius. So it can also be a point, a ball or a capsule.
typedef struct cellmesh_shape {
    // Its middle.
    double at[3];
    // Half of the box's sides.
    double half_sides[3];
    // What that is grown by.
    double radius;
    // How it is turned: x, y, z, w. By default it is not.
    float rotation[4];
} cellmesh_shape;

// Something to look for. It meets entities where they stood after the last tick, and never the one that asks.
typedef struct cellmesh_search {
    // Where it starts. With no size and a direction, it is a ray.
    struct cellmesh_shape shape;
    // Where it goes. Without this and a length it is an area, and also meets entities that have no shape.
    double direction[3];
    // How far.
    double length;
    // Has it meet entities where they stood so many seconds earlier, up to the game's `max_rewind`.
    double rewind;
    // The name of the only kind, or group of fields, that it meets.
    const char *only;
    // Entities that it passes over.
    const cellmesh_entity *ignored;
    // How many, up to 64.
    size_t ignored_count;
    // Has it find only the nearest so many; by default 4,096, which is the most. An effect reaches all regardless.
    uint32_t limit;
    // Has it take no notice of the level.
    bool is_through_level;
} cellmesh_search;

// Who joins, and where.
typedef struct cellmesh_client_options {
    // The world's URL; by default http://127.0.0.1:4700.
    const char *server;
    // The player's name.
    const char *name;
    // Their token. Without one they are a guest.
    const char *token;
    // Three doubles from which to look on, in place of playing.
    const double *watch_from;
    // The zone that is looked on; by default the first.
    const char *zone;
} cellmesh_client_options;

// One tick of movement, as the cell does it. It changes the entity's struct and nothing else, as it is run many times.
typedef void (*cellmesh_step)(void *entity, const void *input, double dt, void *user);

// How a client stands.
typedef struct cellmesh_client_info {
    // The entity that it drives.
    cellmesh_entity entity;
    // The world time that it shows, in seconds.
    double time;
    // How far that is behind the newest state that can have arrived.
    double delay;
    // The seconds that a packet takes to the gateway and back.
    double round_trip;
    // How fast world time passes: 1, or less under overload.
    double speed;
    // How many times the prediction has been wrong.
    uint64_t corrections;
    // Whether its connection has failed, and it is making another.
    bool is_resuming;
} cellmesh_client_info;

// The numbers that govern a game. Every cell of a world must have the same, and a client needs only the name.
typedef struct cellmesh_rules {
    // The game's name.
    const char *name;
    // Ticks a second; 30 by default.
    uint32_t tick_rate;
    // Updates to clients a second, which must divide that; by default half of it.
    uint32_t update_rate;
    // K: the ticks that a far message, a far query or a teleport takes; 5 by default.
    uint32_t far_ticks;
    // What a client may be sent; 20,000 by default.
    uint32_t budget_bytes_per_s;
    // The lower corner of the box in which play is expected. It confines nothing.
    double low[3];
    // The upper corner.
    double high[3];
    // How far a client sees; by default the whole world.
    double view_range;
    // How many seconds a query can be rewound by, up to 1.
    double max_rewind;
    // How far a rider can be from the entity that carries its whole group.
    double group_radius;
    // How long an entity waits for a player whose connection has failed; 15 by default, and not at all if negative.
    int32_t grace_seconds;
    // The mask of the teams that a client is in if no field of its entity says.
    uint32_t spectator_teams;
    // Whether a game in space stays near one plane, which saves work.
    bool is_flat;
} cellmesh_rules;

// What a field holds: one of the constants from CELLMESH_BOOL to CELLMESH_POSITION3.
typedef uint32_t cellmesh_field_type;

// Who reads a field, besides the cell that owns its entity.
typedef uint32_t cellmesh_audience;

// One member of a struct. CELLMESH_FIELD fills in the first four.
typedef struct cellmesh_field {
    // Builds in any language match fields by this.
    const char *name;
    // Where the member is in its struct.
    size_t offset;
    // Its size, which must suit the type.
    size_t size;
    // What it holds.
    cellmesh_field_type type;
    // Who reads it, if it is an entity's.
    cellmesh_audience audience;
    // Clients get floats rounded to this, and smoothly. By default they are exact, and a position has 0.01.
    double step;
    // The bits in which clients get an angle, or each part of a rotation; 10 by default.
    uint32_t bits;
    // Makes it an array of so many, of which the count at `count_offset` are used.
    uint32_t list_length;
    // Where a uint32_t is in the struct that counts what a list, bytes or an option hold.
    size_t count_offset;
    // Makes it an option: that count is 0 or 1.
    bool is_optional;
    // Has the player of a predicted kind get it exactly, though everyone sees it.
    bool is_predicted;
    // The names of an enum's values, from 0, with commas between.
    const char *variants;
    // The group of fields that it is in, which kinds can share and queries can name.
    const char *group;
    // Its first name, if it has been renamed.
    const char *was;
} cellmesh_field;

// A kind of entity, and the struct in which it is read and written.
typedef struct cellmesh_kind {
    // Its name.
    const char *name;
    // The struct's size. It can have members that are no fields: those are never touched.
    size_t size;
    // Its fields.
    const struct cellmesh_field *fields;
    // How many.
    size_t field_count;
    // How far from one of these a cell has ghosts, and its near queries reach.
    double sense;
    // Units a second. A longer move is cut short, so by default it stays put.
    double max_speed;
    // What rays hit: a box with half of these sides,
    double half_sides[3];
    // grown by this.
    double radius;
    // How far clients see it, in place of the game's range.
    double view_range;
    // It is updated as often as an ordinary entity this many times nearer; 1 by default.
    double importance;
    // The angle or rotation field that turns its shape and its riders' places.
    const char *turned_by;
    // The field with the mask of the teams that may see it.
    const char *seen_by;
    // The field with the mask of the teams that its player is in.
    const char *sees_as;
    // The angle or vector field that says where its player looks.
    const char *facing;
    // The most bytes in its blob, which is a private field called `blob`.
    uint32_t blob_size;
    // Whether its player gets its position exactly, to predict it.
    bool is_predicted;
    // Whether clients see it at any distance.
    bool is_always_visible;
    // Whether it is put away when a player with a token leaves, and comes back at their next login.
    bool is_kept;
    // Whether it stays when its player leaves. By default it despawns.
    bool outlives_player;
} cellmesh_kind;

// A type of message, and its struct.
typedef struct cellmesh_message {
    // Its name.
    const char *name;
    // The struct's size.
    size_t size;
    // Its fields.
    const struct cellmesh_field *fields;
    // How many.
    size_t field_count;
    // If players are told it, it goes to those within this range, and may be lost. By default it is reliable.
    double range;
    // The type with which an offer of it is accepted, or a player's request is answered.
    cellmesh_type reply;
    // Above 0 it goes to or from players first, and below 0 last.
    int32_t priority;
    // Whether it is the input that a player sends in each tick. A game has at most one.
    bool is_input;
    // Whether a player may send it to their entity.
    bool is_from_players;
    // Whether it comes back to its sender if its target is gone.
    bool returns;
    // Whether a newer one to a player replaces one from the same sender that waits.
    bool is_continuous;
} cellmesh_message;

// The entity's own.
#define CELLMESH_TO_PLAYER 0

// Those in a channel.
#define CELLMESH_TO_CHANNEL 1

// All in the zone.
#define CELLMESH_TO_ZONE 2

// Those within the message's `range`.
#define CELLMESH_TO_NEAR 3

// A bool.
#define CELLMESH_BOOL 1

// A uint8_t.
#define CELLMESH_U8 2

// A uint16_t.
#define CELLMESH_U16 3

// A uint32_t.
#define CELLMESH_U32 4

// A uint64_t.
#define CELLMESH_U64 5

// An int8_t.
#define CELLMESH_I8 6

// An int16_t.
#define CELLMESH_I16 7

// An int32_t.
#define CELLMESH_I32 8

// An int64_t, or a tick.
#define CELLMESH_I64 9

// A float.
#define CELLMESH_F32 10

// A double.
#define CELLMESH_F64 11

// Two floats.
#define CELLMESH_VEC2 12

// Three floats.
#define CELLMESH_VEC3 13

// Two doubles.
#define CELLMESH_DVEC2 14

// Three doubles.
#define CELLMESH_DVEC3 15

// Radians in a float.
#define CELLMESH_ANGLE 16

// A rotation in four floats: x, y, z, w.
#define CELLMESH_QUAT 17

// An integer of 32 bits that picks one of the field's `variants`.
#define CELLMESH_ENUM 18

// A cellmesh_entity.
#define CELLMESH_ENTITY 19

// An array of char, which holds UTF-8 and a zero.
#define CELLMESH_TEXT 20

// An array of uint8_t, of which the count at `count_offset` are used.
#define CELLMESH_BYTES 21

// The entity's position in the plane, in two doubles. A kind without a position is world-wide.
#define CELLMESH_POSITION2 22

// Its position in space, in three doubles. Up is z.
#define CELLMESH_POSITION3 23

// Other cells, and clients.
#define CELLMESH_EVERYONE 0

// The entity's player.
#define CELLMESH_OWNER 1

// Other cells.
#define CELLMESH_SERVER 2

// Nobody. It is still handed over, backed up and saved.
#define CELLMESH_PRIVATE 3

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The CELLMESH_ABI_VERSION of the library.
uint32_t cellmesh_abi_version(void);

// Joins a mesh, and waits up to 10 s to be admitted. `options` can be null. From then on the library logs to standard
// error, as CELLMESH_LOG says.
cellmesh_status cellmesh_cell_join(struct cellmesh_game *game,
                                   const struct cellmesh_cell_options *options,
                                   struct cellmesh_cell **cell);

// Talks to the other nodes until the next tick begins, or returns CELLMESH_NOTHING after `patience` seconds. Nothing else
// talks to them, so spend your spare time here: a cell that is late makes ticks stale, and one that is silent for half a
// second is replaced. `tick` can be null.
cellmesh_status cellmesh_begin_tick(struct cellmesh_cell *cell,
                                    double patience,
                                    struct cellmesh_tick *tick);

// Publishes the tick. All its events must have been read. The time since it began counts as the cell's load.
cellmesh_status cellmesh_end_tick(struct cellmesh_cell *cell);

// Has the cell hand over all that it owns. Go on ticking until CELLMESH_FINISHED, which comes within 15 s.
cellmesh_status cellmesh_cell_stop(struct cellmesh_cell *cell);

// Frees a cell. Unless it has finished, that is a crash to the mesh, and its backup takes over.
cellmesh_status cellmesh_cell_free(struct cellmesh_cell *cell);

// Ends an owned entity's life with this tick, or once its offers are settled. CELLMESH_DESTROY follows.
cellmesh_status cellmesh_despawn(struct cellmesh_cell *cell, cellmesh_entity entity);

// Puts it at three doubles in K ticks. From the next tick until then it stays put.
cellmesh_status cellmesh_teleport(struct cellmesh_cell *cell, cellmesh_entity entity, const double *to);

// Has it ride on another entity, wherever that is, at an offset of three doubles within the game's `group_radius`. It gets
// on 3K + 1 ticks later. From then on the mesh moves it, and one cell owns both.
cellmesh_status cellmesh_attach(struct cellmesh_cell *cell,
                                cellmesh_entity entity,
                                cellmesh_entity carrier,
                                const double *offset);

// Has it get off at the end of this tick, or give up getting on.
cellmesh_status cellmesh_detach(struct cellmesh_cell *cell, cellmesh_entity entity);

// Says what it is tied to.
cellmesh_status cellmesh_get_ties(struct cellmesh_cell *cell, cellmesh_entity entity, struct cellmesh_ties *ties);

// Keeps it and its group on this cell unless that is drained, or lets them go again.
cellmesh_status cellmesh_pin(struct cellmesh_cell *cell, cellmesh_entity entity, bool is_pinned);

// Puts its player in a channel that can be told things, or takes them out.
cellmesh_status cellmesh_set_membership(struct cellmesh_cell *cell,
                                        cellmesh_entity entity,
                                        const char *channel,
                                        bool is_member);

// Disconnects its player, who is told the reason.
cellmesh_status cellmesh_kick(struct cellmesh_cell *cell, cellmesh_entity entity, const char *reason);

// Gives 64 random bits, which derive from the world's seed, the entity and the tick.
cellmesh_status cellmesh_random(struct cellmesh_cell *cell, cellmesh_entity entity, uint64_t *bits);

// Reads so many entities of a kind into `values`, which are `stride` bytes apart, or by default side by side. Each is the
// kind's struct, or if `field` is not null, that field alone. A ghost is as it stood after the last tick, with blanks for
// what other cells may not read. If some fail, the rest are still read, and the error is that of the first.
cellmesh_status cellmesh_read(struct cellmesh_cell *cell,
                              cellmesh_type kind,
                              const char *field,
                              const cellmesh_entity *entities,
                              size_t count,
                              void *values,
                              size_t stride);

// Writes owned entities, likewise. One that is not written stays as it is, and costs nothing.
cellmesh_status cellmesh_write(struct cellmesh_cell *cell,
                               cellmesh_type kind,
                               const char *field,
                               const cellmesh_entity *entities,
                               size_t count,
                               const void *values,
                               size_t stride);

// Copies an owned entity's blob into `bytes`, which has room for `capacity`. Gives its size, also if that is too much,
// unless `size` is null. A new entity's is empty.
cellmesh_status cellmesh_read_blob(struct cellmesh_cell *cell,
                                   cellmesh_entity entity,
                                   void *bytes,
                                   size_t capacity,
                                   size_t *size);

// Replaces an owned entity's blob: state of your own that is handed over, backed up and saved with it. No notice comes
// before a handover or a crash, so write it whenever it changes.
cellmesh_status cellmesh_write_blob(struct cellmesh_cell *cell, cellmesh_entity entity, const void *bytes, size_t size);

// Makes an entity, and gives its id unless `entity` is null. Make no object for it: CELLMESH_CREATE comes in the next tick
// if its sense range lies within its parent's, and otherwise K ticks later, perhaps to another cell. The parent is an owned
// entity, or 0 in the tick of CELLMESH_FOUNDING.
cellmesh_status cellmesh_spawn(struct cellmesh_cell *cell,
                               cellmesh_entity parent,
                               cellmesh_type kind,
                               const void *data,
                               cellmesh_entity *entity);

// Gives the tick's next event, or returns CELLMESH_NOTHING. Those about objects come first, then joins, inputs, and
// messages. An entity that you despawn meanwhile gets no more of its messages.
cellmesh_status cellmesh_next_event(struct cellmesh_cell *cell, struct cellmesh_event *event);

// Accepts the offer, or answers the player's request, of the last event. `data` is of its type's `reply`.
cellmesh_status cellmesh_reply(struct cellmesh_cell *cell, const void *data);

// Answers a join with the entity that the player drives. It is created K ticks later, on whichever cell it belongs to.
cellmesh_status cellmesh_admit(struct cellmesh_cell *cell, uint32_t join, cellmesh_type kind, const void *data);

// Answers a join with three doubles from which the player looks on.
cellmesh_status cellmesh_admit_spectator(struct cellmesh_cell *cell, uint32_t join, const double *at);

// Answers a join by turning the player away, who is told the reason.
cellmesh_status cellmesh_refuse(struct cellmesh_cell *cell, uint32_t join, const char *reason);

// Sends a message from an owned entity to any other. Whoever owns that is given it exactly once: in the next tick if it is
// within the sender's sense range, and otherwise in K ticks.
cellmesh_status cellmesh_send(struct cellmesh_cell *cell,
                              cellmesh_entity entity,
                              cellmesh_entity to,
                              cellmesh_type message,
                              const void *data);

// Sets a timer: the entity is given the message in that tick or, if that is not later, in the next, on whichever cell it then is.
cellmesh_status cellmesh_remind(struct cellmesh_cell *cell,
                                cellmesh_entity entity,
                                int64_t due,
                                cellmesh_type message,
                                const void *data);

// Offers an exchange that happens whole or not at all. Take what you offer out of the entity now: CELLMESH_SETTLED
// comes exactly once.
cellmesh_status cellmesh_offer(struct cellmesh_cell *cell,
                               cellmesh_entity entity,
                               cellmesh_entity to,
                               cellmesh_type message,
                               const void *data);

// Gives the entity's player control of another, which is given the message. If that has a player or is gone, they come
// back with CELLMESH_UNDELIVERED.
cellmesh_status cellmesh_hand_player_to(struct cellmesh_cell *cell,
                                        cellmesh_entity entity,
                                        cellmesh_entity to,
                                        cellmesh_type message,
                                        const void *data);

// Sends players a message. `channel` is for CELLMESH_TO_CHANNEL alone.
cellmesh_status cellmesh_tell(struct cellmesh_cell *cell,
                              cellmesh_entity entity,
                              cellmesh_hearers hearers,
                              const char *channel,
                              cellmesh_type message,
                              const void *data);

// Finds the other entities within a radius of where an owned one began the tick, as far as it senses. The findings last
// until the next call of this or of cellmesh_query.
cellmesh_status cellmesh_nearby(struct cellmesh_cell *cell,
                                cellmesh_entity entity,
                                double radius,
                                struct cellmesh_findings *findings);

// Finds what a search meets within an owned entity's sense range, at once.
cellmesh_status cellmesh_query(struct cellmesh_cell *cell,
                               cellmesh_entity entity,
                               const struct cellmesh_search *search,
                               struct cellmesh_findings *findings);

// Starts a search of any reach. In K ticks CELLMESH_FINDINGS brings what it has met, with the message.
cellmesh_status cellmesh_ask(struct cellmesh_cell *cell,
                             cellmesh_entity entity,
                             const struct cellmesh_search *search,
                             cellmesh_type message,
                             const void *data);

// Sends a message to every entity that a search of any reach meets. Each is given it once, in K ticks.
cellmesh_status cellmesh_affect(struct cellmesh_cell *cell,
                                cellmesh_entity entity,
                                const struct cellmesh_search *search,
                                cellmesh_type message,
                                const void *data);

// Adds a shape to the level, which stops queries and nothing else.
cellmesh_status cellmesh_add_solid(struct cellmesh_game *game, const struct cellmesh_shape *shape);

// Adds so many triangles to the level, each of nine doubles.
cellmesh_status cellmesh_add_triangles(struct cellmesh_game *game, const double *corners, size_t count);

// Names data that every cell must have alike, such as a map. One whose bytes differ from the world's is refused.
cellmesh_status cellmesh_add_data(struct cellmesh_game *game, const char *name, const void *bytes, size_t size);

// Joins a world, and waits until the game has let the player in. It is told only of the kinds and the messages that
// `game` has. Fails if the world runs another game, or gives a field another type. `options` can be null.
cellmesh_status cellmesh_client_join(struct cellmesh_game *game,
                                     const struct cellmesh_client_options *options,
                                     struct cellmesh_client **client);

// Has the player's entity, while it is of this predicted kind, move as soon as they ask. A later call replaces this one.
cellmesh_status cellmesh_client_predict(struct cellmesh_client *client,
                                        cellmesh_type kind,
                                        cellmesh_step step,
                                        void *user);

// Takes in all that has arrived, without blocking, and moves the picture on. Once the visit has ended it fails with the
// reason, and the last events destroy every object.
cellmesh_status cellmesh_client_receive(struct cellmesh_client *client);

// Gives the next event, or returns CELLMESH_NOTHING. Read them all in each frame.
cellmesh_status cellmesh_client_next_event(struct cellmesh_client *client, struct cellmesh_event *event);

// Says what the player now asks for. Call it in each frame. It sends an input once a tick, and gives how many it has
// sent, if `sent` is not null: so go on asking for a click until that is not 0. If the step leaves an unsound
// entity it fails, having sent them.
cellmesh_status cellmesh_client_send_input(struct cellmesh_client *client, const void *data, uint32_t *sent);

// Sends the player's entity a message, reliably and in order. If `request` is not null it is given a number, which the
// reply bears.
cellmesh_status cellmesh_client_send(struct cellmesh_client *client,
                                     cellmesh_type message,
                                     const void *data,
                                     uint32_t *request);

// Reads entities of a kind as they should be drawn now: interpolated, or the player's own predicted. The rest is as for
// cellmesh_read.
cellmesh_status cellmesh_client_read(struct cellmesh_client *client,
                                     cellmesh_type kind,
                                     const char *field,
                                     const cellmesh_entity *entities,
                                     size_t count,
                                     void *values,
                                     size_t stride);

// Sends the inputs and messages made since the last call, without blocking.
cellmesh_status cellmesh_client_flush(struct cellmesh_client *client);

// Says how it stands.
cellmesh_status cellmesh_client_get_info(struct cellmesh_client *client, struct cellmesh_client_info *info);

// Leaves the world, and frees the client.
cellmesh_status cellmesh_client_free(struct cellmesh_client *client);

// Begins a declaration. Give it CELLMESH_ABI_VERSION. What breaks a limit is reported when a cell joins.
cellmesh_status cellmesh_game_new(uint32_t abi_version,
                                  const struct cellmesh_rules *rules,
                                  struct cellmesh_game **game);

// Adds a kind, and gives its number if `number` is not null.
cellmesh_status cellmesh_add_kind(struct cellmesh_game *game, const struct cellmesh_kind *kind, cellmesh_type *number);

// Adds a type of message, and gives its number if `number` is not null.
cellmesh_status cellmesh_add_message(struct cellmesh_game *game,
                                     const struct cellmesh_message *message,
                                     cellmesh_type *number);

// Frees a declaration.
cellmesh_status cellmesh_game_free(struct cellmesh_game *game);

// Why the last call that failed on this thread did. It lasts until another fails.
const char *cellmesh_error(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* CELLMESH_H */
