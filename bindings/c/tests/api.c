// Every function of the library, used and misused: one cell, and a client on another thread.
// Its arguments are the mesh address and the URL of a `dev --cells 0`.
#include <cellmesh.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <threads.h>

#define REQUIRE(holds)                                                                                                 \
    ((holds) ? (void)0 : (fprintf(stderr, "line %d: %s\n%s\n", __LINE__, #holds, cellmesh_error()), _Exit(1)))
#define OK(call) REQUIRE((call) == CELLMESH_OK)
#define FAILS(status, words, call) REQUIRE((call) == (status) && strstr(cellmesh_error(), words))

enum Mood { CALM, CROSS };

typedef struct {
    double at[3];
    float yaw, turn[4];
    enum Mood mood;
    int16_t scores[3];
    uint32_t score_count, has_friend, key_size;
    cellmesh_entity friend;
    char words[2][4];
    uint32_t word_count;
    uint8_t key[5], health;
    int unknown;
} Hero;

typedef struct {
    double at[3];
} Cart;
typedef struct {
    int32_t value;
} Note;

static cellmesh_type HERO, CART, SCORE, STICK, NOTE, LOAN, QUESTION, BANG;
static const cellmesh_field note[] = {CELLMESH_FIELD(Note, value, CELLMESH_I32)};
static const Hero sample = {.at = {1, 2, 3},
                            .yaw = 0.5f,
                            .turn = {0, 0, 1, 0},
                            .mood = CROSS,
                            .scores = {-1, 2},
                            .score_count = 2,
                            .has_friend = 1,
                            .friend = 77,
                            .key_size = 3,
                            .key = {9, 0, 7},
                            .words = {"é", "abc"},
                            .word_count = 2,
                            .health = 50};

static cellmesh_game *declare(const char *name) {
    const cellmesh_field hero[] = {
        CELLMESH_FIELD(Hero, at, CELLMESH_POSITION3),
        CELLMESH_FIELD(Hero, yaw, CELLMESH_ANGLE),
        CELLMESH_FIELD(Hero, turn, CELLMESH_QUAT, .audience = CELLMESH_SERVER),
        CELLMESH_FIELD(Hero, mood, CELLMESH_ENUM, .variants = "calm, cross"),
        CELLMESH_FIELD(Hero, scores, CELLMESH_I16, .list_length = 3, .count_offset = offsetof(Hero, score_count)),
        CELLMESH_FIELD(Hero, friend, CELLMESH_ENTITY, .count_offset = offsetof(Hero, has_friend), .is_optional = true),
        CELLMESH_FIELD(Hero, words, CELLMESH_TEXT, .list_length = 2, .count_offset = offsetof(Hero, word_count)),
        CELLMESH_FIELD(Hero, key, CELLMESH_BYTES, .audience = CELLMESH_OWNER, .count_offset = offsetof(Hero, key_size)),
        CELLMESH_FIELD(Hero, health, CELLMESH_U8, .group = "vitals")};
    const cellmesh_field cart[] = {CELLMESH_FIELD(Cart, at, CELLMESH_POSITION3)};
    cellmesh_game *game;
    OK(cellmesh_game_new(CELLMESH_ABI_VERSION,
                         &(cellmesh_rules){.name = name, .tick_rate = 10, .update_rate = 10, .group_radius = 2},
                         &game));
    OK(cellmesh_add_kind(game,
                         &(cellmesh_kind){.name = "hero",
                                          CELLMESH_STRUCT(Hero, hero),
                                          .sense = 10,
                                          .max_speed = 10,
                                          .radius = 0.5,
                                          .blob_size = 4,
                                          .is_predicted = true},
                         &HERO));
    OK(cellmesh_add_kind(
        game, &(cellmesh_kind){.name = "cart", CELLMESH_STRUCT(Cart, cart), .max_speed = 10, .radius = 1}, &CART));
    OK(cellmesh_add_kind(game, &(cellmesh_kind){.name = "score", CELLMESH_STRUCT(Note, note)}, &SCORE));
    OK(cellmesh_add_message(game, &(cellmesh_message){.name = "stick", CELLMESH_STRUCT(Note, note), .is_input = true},
                            &STICK));
    OK(cellmesh_add_message(game, &(cellmesh_message){.name = "note", CELLMESH_STRUCT(Note, note), .returns = true},
                            &NOTE));
    OK(cellmesh_add_message(game, &(cellmesh_message){.name = "loan", CELLMESH_STRUCT(Note, note), .reply = NOTE},
                            &LOAN));
    OK(cellmesh_add_message(
        game,
        &(cellmesh_message){.name = "question", CELLMESH_STRUCT(Note, note), .reply = NOTE, .is_from_players = true},
        &QUESTION));
    OK(cellmesh_add_message(game, &(cellmesh_message){.name = "bang", .range = 50}, &BANG));
    OK(cellmesh_add_solid(game, &(cellmesh_shape){.at = {500, 2, 3}, .half_sides = {1, 1, 1}}));
    OK(cellmesh_add_triangles(game, (double[]){-9, 7, -9, 9, 7, -9, 0, 7, 19}, 1));
    OK(cellmesh_add_data(game, "map", "bytes", 5));
    return game;
}

static bool is_sample(const Hero *it) {
    return it->mood == CROSS && it->score_count == 2 && it->scores[0] == -1 && it->scores[1] == 2 && it->has_friend &&
           it->friend == 77 && it->key_size == 3 && !memcmp(it->key, sample.key, 3) && it->word_count == 2 &&
           !strcmp(it->words[0], "é") && !strcmp(it->words[1], "abc") && it->health == 50;
}

static void misdeclare(const char *master) {
    cellmesh_game *game;
    cellmesh_cell *cell;
    REQUIRE(cellmesh_abi_version() == CELLMESH_ABI_VERSION);
    FAILS(CELLMESH_INVALID, "ABI version 99", cellmesh_game_new(99, NULL, &game));
    FAILS(CELLMESH_NULL, "`rules`", cellmesh_game_new(1, NULL, &game));
    FAILS(CELLMESH_INVALID, "not UTF-8", cellmesh_game_new(1, &(cellmesh_rules){.name = "\xff"}, &game));
    OK(cellmesh_game_new(1, &(cellmesh_rules){.name = "wrong", .tick_rate = 1000}, &game));
    const struct {
        cellmesh_field field;
        const char *words;
    } wrong[] = {{CELLMESH_FIELD(Hero, health, CELLMESH_U32), "takes 1 bytes, and its type needs 4"},
                 {CELLMESH_FIELD(Hero, health, 0), "which is none"},
                 {CELLMESH_FIELD(Hero, health, CELLMESH_U8, .step = 1), "holds no floats"},
                 {CELLMESH_FIELD(Hero, at, CELLMESH_F64, .list_length = 3), "lack its `count_offset`"},
                 {{.name = "far", .offset = SIZE_MAX, .size = 1, .type = CELLMESH_U8}, "outside the struct"}};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++)
        FAILS(CELLMESH_INVALID, wrong[i].words,
              cellmesh_add_kind(
                  game,
                  &(cellmesh_kind){.name = "k", .size = sizeof(Hero), .fields = &wrong[i].field, .field_count = 1},
                  NULL));
    OK(cellmesh_add_kind(game, &(cellmesh_kind){.name = "k"}, NULL));
    FAILS(CELLMESH_INVALID, "declared twice", cellmesh_add_kind(game, &(cellmesh_kind){.name = "k"}, NULL));
    FAILS(CELLMESH_WRONG_KIND, "`k` is no type of message",
          cellmesh_add_message(game, &(cellmesh_message){.name = "m", .reply = 1}, NULL));
    FAILS(CELLMESH_INVALID, "the tick rate is 1000",
          cellmesh_cell_join(game, &(cellmesh_cell_options){.master = master}, &cell));
    FAILS(CELLMESH_WRONG_KIND, "a game is given for a cell", cellmesh_end_tick((cellmesh_cell *)game));
    FAILS(CELLMESH_WRONG_KIND, "a game is given for a client", cellmesh_client_free((cellmesh_client *)game));
    OK(cellmesh_game_free(game));
    FAILS(CELLMESH_GONE, "has been freed", cellmesh_game_free(game));
    FAILS(CELLMESH_GONE, "has been freed", cellmesh_cell_join(game, NULL, &cell));
    FAILS(CELLMESH_GONE, "never made", cellmesh_end_tick((cellmesh_cell *)&cell));
    FAILS(CELLMESH_NULL, "the cell is null", cellmesh_begin_tick(NULL, 0, NULL));
    FAILS(CELLMESH_NULL, "the client is null", cellmesh_client_receive(NULL));
}

static cellmesh_cell *cell;
static cellmesh_tick tick;
static cellmesh_event event;

// Ends the tick in progress, and begins the next.
static void next_tick(void) {
    while (cellmesh_next_event(cell, &event) == CELLMESH_OK) {
    }
    OK(cellmesh_end_tick(cell));
    while (cellmesh_begin_tick(cell, 1, &tick) == CELLMESH_NOTHING) {
    }
}

// Passes over events until one is of this type, and for this entity unless that is 0.
#define AWAIT(type, entity) REQUIRE(await(type, entity))
static bool await(cellmesh_event_type type, cellmesh_entity entity) {
    for (int ticks = 0; ticks < 600; ticks++, next_tick())
        while (cellmesh_next_event(cell, &event) == CELLMESH_OK)
            if (event.type == type && (entity == 0 || event.entity == entity)) return true;
    return false;
}

static int32_t value(const void *data) { return ((const Note *)data)->value; }

static void read_and_write(cellmesh_entity hero, cellmesh_entity cart) {
    Hero all[2] = {{.unknown = 5}}, wrong = sample;
    OK(cellmesh_read(cell, HERO, NULL, &hero, 1, all, 0));
    REQUIRE(is_sample(all) && all[0].at[2] == 3 && all[0].turn[2] == 1 && all[0].unknown == 5);
    FAILS(CELLMESH_WRONG_KIND, "of another kind", cellmesh_read(cell, HERO, NULL, &cart, 1, all, 0));
    FAILS(CELLMESH_WRONG_KIND, "`note` is no kind", cellmesh_read(cell, NOTE, NULL, &hero, 1, all, 0));
    FAILS(CELLMESH_INVALID, "no kind with the number 0", cellmesh_read(cell, 0, NULL, &hero, 1, all, 0));
    FAILS(CELLMESH_NULL, "`values`", cellmesh_read(cell, HERO, NULL, &hero, 1, NULL, 0));
    FAILS(CELLMESH_NULL, "`entities`", cellmesh_write(cell, HERO, NULL, NULL, 1, all, 0));
    FAILS(CELLMESH_INVALID, "a stride of 1", cellmesh_write(cell, HERO, NULL, &hero, 1, all, 1));
    FAILS(CELLMESH_INVALID, "no field \"helth\"", cellmesh_read(cell, HERO, "helth", &hero, 1, all, 0));
    wrong.health = 1, wrong.mood = 2;
    FAILS(CELLMESH_INVALID, "`mood` is 2", cellmesh_write(cell, HERO, NULL, &hero, 1, &wrong, 0));
    wrong.mood = CALM, wrong.score_count = 4;
    FAILS(CELLMESH_INVALID, "`scores` has a count of 4", cellmesh_write(cell, HERO, NULL, &hero, 1, &wrong, 0));
    wrong.score_count = 0, memset(wrong.words[1], 'x', 4);
    FAILS(CELLMESH_INVALID, "`words` does not end", cellmesh_write(cell, HERO, NULL, &hero, 1, &wrong, 0));
    FAILS(CELLMESH_INVALID, "the position is", cellmesh_write(cell, HERO, "at", &hero, 1, (double[]){NAN, 0, 0}, 0));
    // One that fails keeps no other from being written.
    FAILS(CELLMESH_GONE, "at index 0: entity 12",
          cellmesh_write(cell, HERO, "yaw", (cellmesh_entity[]){12, hero}, 2, (float[]){1, 2}, 0));
    OK(cellmesh_read(cell, HERO, NULL, (cellmesh_entity[]){hero, hero}, 2, all, 0));
    REQUIRE(is_sample(&all[1]) && all[1].yaw == 2);

    char blob[4];
    size_t size;
    FAILS(CELLMESH_INVALID, "allows 4", cellmesh_write_blob(cell, hero, "12345", 5));
    FAILS(CELLMESH_WRONG_KIND, "no `blob_size`", cellmesh_write_blob(cell, cart, "", 0));
    OK(cellmesh_write_blob(cell, hero, "abc", 3));
    next_tick(), next_tick(), next_tick();
    FAILS(CELLMESH_INVALID, "room for 2", cellmesh_read_blob(cell, hero, blob, 2, &size));
    OK(cellmesh_read_blob(cell, hero, blob, 4, &size));
    REQUIRE(size == 3 && !memcmp(blob, "abc", 3));
}

static void search(cellmesh_entity hero, cellmesh_entity cart, cellmesh_entity far) {
    cellmesh_findings met;
    OK(cellmesh_nearby(cell, hero, 100, &met));
    REQUIRE(met.count == 1 && met.found[0].entity == cart && met.found[0].kind == CART && met.found[0].distance == 4);
    cellmesh_search ray = {.shape.at = {1, 2, 3}, .direction = {1, 0, 0}, .length = 1000};
    OK(cellmesh_query(cell, hero, &ray, &met));
    REQUIRE(met.count == 1 && met.found[0].slot != UINT32_MAX && fabs(met.found[0].distance - 3) < 1e-6 &&
            fabs(met.wall->point[0] - 499) < 1e-6);
    OK(cellmesh_query(cell, hero, &(cellmesh_search){.shape.at = {1, 2, 3}, .direction = {0, 1, 0}, .length = 9},
                      &met));
    REQUIRE(met.count == 0 && fabs(met.wall->distance - 5) < 1e-6);
    ray.only = "vital";
    FAILS(CELLMESH_INVALID, "no kind or group", cellmesh_query(cell, hero, &ray, &met));
    ray.only = "vitals";
    OK(cellmesh_ask(cell, hero, &ray, NOTE, &(Note){1}));
    AWAIT(CELLMESH_FINDINGS, hero);
    REQUIRE(value(event.data) == 1 && event.findings.count == 1 && event.findings.found[0].entity == far &&
            event.findings.wall);
    const Hero *seen = event.findings.found[0].data;
    REQUIRE(seen->at[0] == 400 && seen->health == 50 && seen->key_size == 0);
    OK(cellmesh_affect(cell, hero, &(cellmesh_search){.shape = {.at = {400, 0, 0}, .radius = 9}}, NOTE, &(Note){2}));
    AWAIT(CELLMESH_MESSAGE, far);
    REQUIRE(value(event.data) == 2 && event.sender == hero && event.message == NOTE && event.kind == HERO);
}

static void correspond(cellmesh_entity hero, cellmesh_entity cart) {
    FAILS(CELLMESH_NULL, "`data`", cellmesh_send(cell, hero, cart, NOTE, NULL));
    FAILS(CELLMESH_WRONG_KIND, "`cart` is no type of message", cellmesh_send(cell, hero, cart, CART, &(Note){0}));
    FAILS(CELLMESH_INVALID, "has no `reply`", cellmesh_offer(cell, hero, cart, NOTE, &(Note){0}));
    FAILS(CELLMESH_WRONG_STATE, "waits for no reply", cellmesh_reply(cell, &(Note){0}));
    for (int accepts = 0; accepts < 2; accepts++) {
        OK(cellmesh_offer(cell, hero, cart, LOAN, &(Note){3}));
        AWAIT(CELLMESH_OFFER, cart);
        if (accepts) OK(cellmesh_reply(cell, &(Note){value(event.data) + 1}));
        AWAIT(CELLMESH_SETTLED, hero);
        REQUIRE(value(event.data) == 3 && (accepts ? value(event.reply) == 4 : !event.reply));
    }
    int64_t due = tick.number + 3;
    OK(cellmesh_remind(cell, hero, due, NOTE, &(Note){5}));
    AWAIT(CELLMESH_MESSAGE, hero);
    REQUIRE(tick.number >= due && event.sender == 0 && value(event.data) == 5);

    // The first of two messages ends a child's life, so the second comes back.
    cellmesh_entity child;
    OK(cellmesh_spawn(cell, hero, CART, &(Cart){{1, 0, 3}}, &child));
    AWAIT(CELLMESH_PROMOTE, child);
    OK(cellmesh_send(cell, hero, child, NOTE, &(Note){6}));
    OK(cellmesh_send(cell, hero, child, NOTE, &(Note){7}));
    AWAIT(CELLMESH_MESSAGE, child);
    OK(cellmesh_despawn(cell, child));
    AWAIT(CELLMESH_DESTROY, child);
    FAILS(CELLMESH_GONE, "has been destroyed", cellmesh_despawn(cell, child));
    AWAIT(CELLMESH_UNDELIVERED, hero);
    REQUIRE(value(event.data) == 7 && event.sender == child);
}

static void move(cellmesh_entity hero, cellmesh_entity cart) {
    cellmesh_ties ties;
    uint64_t bits[2];
    OK(cellmesh_random(cell, hero, &bits[0]));
    OK(cellmesh_random(cell, hero, &bits[1]));
    REQUIRE(bits[0] != bits[1]);
    OK(cellmesh_pin(cell, cart, true));
    OK(cellmesh_write(cell, CART, "at", &cart, 1, (double[]){99, 2, 3}, 0));
    AWAIT(CELLMESH_UPDATE, cart);
    REQUIRE(fabs(((const Cart *)event.data)->at[0] - 6) < 1e-9);
    FAILS(CELLMESH_INVALID, "group radius of 2", cellmesh_attach(cell, hero, cart, (double[]){0, 0, 3}));
    OK(cellmesh_attach(cell, hero, cart, (double[]){0, 0, 1}));
    AWAIT(CELLMESH_UPDATE, hero);
    REQUIRE(((const Hero *)event.data)->at[2] == 4);
    OK(cellmesh_get_ties(cell, cart, &ties));
    REQUIRE(ties.rider_count == 1 && ties.riders[0] == hero && ties.carrier == 0);
    OK(cellmesh_detach(cell, hero));
    next_tick();
    OK(cellmesh_get_ties(cell, hero, &ties));
    REQUIRE(ties.carrier == 0 && !ties.is_attaching);
    FAILS(CELLMESH_INVALID, "`to` is", cellmesh_teleport(cell, hero, (double[]){NAN, 0, 0}));
    OK(cellmesh_teleport(cell, hero, (double[]){30, 0, 0}));
    AWAIT(CELLMESH_UPDATE, hero);
    REQUIRE(((const Hero *)event.data)->at[0] == 30);
}

static cellmesh_game *game;
static atomic_bool has_heard_all;

static void step(void *hero, const void *stick, double dt, void *client) {
    FAILS(CELLMESH_WRONG_STATE, "another call is using", cellmesh_client_flush(client));
    ((Hero *)hero)->at[1] += value(stick) * dt;
}

static int play(void *server) {
    cellmesh_client *client;
    cellmesh_client_info info;
    cellmesh_status status;
    FAILS(CELLMESH_DISCONNECTED, "not you",
          cellmesh_client_join(game, &(cellmesh_client_options){.server = server, .name = "foe"}, &client));
    OK(cellmesh_client_join(game, &(cellmesh_client_options){.server = server, .name = "shy"}, &client));
    OK(cellmesh_client_get_info(client, &info));
    REQUIRE(info.entity == 0);
    OK(cellmesh_client_free(client));
    OK(cellmesh_client_join(game, &(cellmesh_client_options){.server = server, .name = "friend"}, &client));
    FAILS(CELLMESH_INVALID, "not a predicted kind", cellmesh_client_predict(client, CART, step, client));
    OK(cellmesh_client_predict(client, HERO, step, client));
    FAILS(CELLMESH_INVALID, "note", cellmesh_client_send(client, NOTE, &(Note){0}, NULL));
    uint32_t request, sent, inputs = 0;
    OK(cellmesh_client_send(client, QUESTION, &(Note){8}, &request));
    int objects = 0, told = 0, bangs = 0;
    cellmesh_entity me = 0;
    Hero drawn = {0};
    do {
        status = cellmesh_client_receive(client);
        for (cellmesh_event it; cellmesh_client_next_event(client, &it) == CELLMESH_OK;) {
            objects += (it.type == CELLMESH_CREATE) - (it.type == CELLMESH_DESTROY);
            if (it.type == CELLMESH_PROMOTE) me = it.entity;
            bangs += it.message == BANG;
            if (it.message == NOTE) told += value(it.data), REQUIRE(it.number == (value(it.data) == 9 ? request : 0));
        }
        if (status != CELLMESH_OK) break;
        OK(cellmesh_client_send_input(client, &(Note){1}, &sent));
        OK(cellmesh_client_read(client, HERO, NULL, &me, me != 0, &drawn, 0));
        OK(cellmesh_client_flush(client));
        // The cell never moves it, so only the prediction can have.
        inputs += sent;
        has_heard_all |=
            told == 9 + 10 + 20 + 40 && bangs > 0 && objects == 5 && inputs > 3 && drawn.at[1] > 2 && is_sample(&drawn);
    } while (thrd_sleep(&(struct timespec){.tv_nsec = 20000000}, NULL) != -2);
    REQUIRE(status == CELLMESH_DISCONNECTED && strstr(cellmesh_error(), "enough") && objects == 0);
    return cellmesh_client_free(client);
}

static void host(char *server, cellmesh_entity hero) {
    thrd_t thread;
    REQUIRE(thrd_create(&thread, play, server) == thrd_success);
    AWAIT(CELLMESH_JOIN, 0);
    REQUIRE(!strcmp(event.name, "foe") && !event.player);
    OK(cellmesh_refuse(cell, event.number, "not you"));
    FAILS(CELLMESH_WRONG_STATE, "has been answered", cellmesh_admit(cell, event.number, HERO, &sample));
    AWAIT(CELLMESH_JOIN, 0);
    OK(cellmesh_admit_spectator(cell, event.number, (double[]){0, 0, 0}));
    AWAIT(CELLMESH_JOIN, 0);
    OK(cellmesh_admit(cell, event.number, HERO, &sample));
    AWAIT(CELLMESH_FROM_PLAYER, 0);
    cellmesh_entity player = event.entity;
    OK(cellmesh_reply(cell, &(Note){value(event.data) + 1}));
    OK(cellmesh_set_membership(cell, player, "red", true));
    do AWAIT(CELLMESH_INPUT, player);
    while (!event.is_fresh);
    REQUIRE(value(event.data) == 1 && event.message == STICK);
    FAILS(CELLMESH_INVALID, "has no range", cellmesh_tell(cell, hero, CELLMESH_TO_NEAR, NULL, NOTE, &(Note){0}));
    OK(cellmesh_tell(cell, player, CELLMESH_TO_PLAYER, NULL, NOTE, &(Note){10}));
    OK(cellmesh_tell(cell, player, CELLMESH_TO_CHANNEL, "red", NOTE, &(Note){20}));
    OK(cellmesh_tell(cell, hero, CELLMESH_TO_CHANNEL, "blue", NOTE, &(Note){1000}));
    OK(cellmesh_tell(cell, hero, CELLMESH_TO_ZONE, NULL, NOTE, &(Note){40}));
    for (int ticks = 0; !has_heard_all; next_tick()) {
        REQUIRE(ticks++ < 600);
        OK(cellmesh_tell(cell, hero, CELLMESH_TO_NEAR, NULL, BANG, NULL));
    }
    cellmesh_entity gone;
    OK(cellmesh_spawn(cell, player, CART, &(Cart){{1, 0, 3}}, &gone));
    AWAIT(CELLMESH_PROMOTE, gone);
    OK(cellmesh_despawn(cell, gone));
    AWAIT(CELLMESH_DESTROY, gone);
    OK(cellmesh_hand_player_to(cell, player, gone, BANG, NULL));
    AWAIT(CELLMESH_UNDELIVERED, player);
    OK(cellmesh_hand_player_to(cell, player, hero, NOTE, &(Note){0}));
    AWAIT(CELLMESH_INPUT, hero);
    OK(cellmesh_kick(cell, hero, "enough"));
    AWAIT(CELLMESH_LEFT, hero);
    AWAIT(CELLMESH_DESTROY, hero);
    for (int ticks = 0; ticks < 5; ticks++) next_tick();
    int result;
    REQUIRE(thrd_join(thread, &result) == thrd_success && result == CELLMESH_OK);
}

int main(int count, char **words) {
    REQUIRE(count == 3);
    misdeclare(words[1]);
    game = declare("all");
    OK(cellmesh_cell_join(game, &(cellmesh_cell_options){.master = words[1]}, &cell));
    FAILS(CELLMESH_WRONG_STATE, "no tick", cellmesh_next_event(cell, &event));
    FAILS(CELLMESH_INVALID, "patience", cellmesh_begin_tick(cell, NAN, NULL));
    while (cellmesh_begin_tick(cell, 1, &tick) == CELLMESH_NOTHING) {
    }
    FAILS(CELLMESH_WRONG_STATE, "has not been ended", cellmesh_begin_tick(cell, 0, NULL));
    FAILS(CELLMESH_WRONG_STATE, "have not been read", cellmesh_end_tick(cell));
    FAILS(CELLMESH_NULL, "`event`", cellmesh_next_event(cell, NULL));
    AWAIT(CELLMESH_FOUNDING, 0);
    cellmesh_entity hero, cart, far, score;
    Hero distant = sample;
    distant.at[0] = 400;
    OK(cellmesh_spawn(cell, 0, HERO, &sample, &hero));
    OK(cellmesh_spawn(cell, 0, HERO, &distant, &far));
    OK(cellmesh_spawn(cell, 0, CART, &(Cart){{5, 2, 3}}, &cart));
    OK(cellmesh_spawn(cell, 0, SCORE, &(Note){11}, &score));
    // A world-wide entity can be read before the first tick in which it can be run, so it is a ghost even on one cell.
    AWAIT(CELLMESH_CREATE, score);
    REQUIRE(value(event.data) == 11 && tick.number < 1);
    FAILS(CELLMESH_NOT_OWNED, "is a ghost", cellmesh_write(cell, SCORE, NULL, &score, 1, &(Note){0}, 0));
    FAILS(CELLMESH_NOT_OWNED, "is a ghost", cellmesh_write_blob(cell, score, "", 0));
    FAILS(CELLMESH_NOT_OWNED, "is a ghost", cellmesh_despawn(cell, score));
    AWAIT(CELLMESH_PROMOTE, hero);
    FAILS(CELLMESH_WRONG_STATE, "needs a parent", cellmesh_spawn(cell, 0, HERO, &sample, NULL));
    read_and_write(hero, cart);
    search(hero, cart, far);
    correspond(hero, cart);
    move(hero, cart);
    host(words[2], hero);
    OK(cellmesh_cell_stop(cell));
    for (cellmesh_status status = CELLMESH_OK; status != CELLMESH_FINISHED;
         status = cellmesh_begin_tick(cell, 1, NULL)) {
        REQUIRE(status >= 0);
        while (cellmesh_next_event(cell, &event) == CELLMESH_OK) {
        }
        if (status == CELLMESH_OK) OK(cellmesh_end_tick(cell));
    }
    OK(cellmesh_cell_free(cell));
    FAILS(CELLMESH_GONE, "has been freed", cellmesh_begin_tick(cell, 0, NULL));
    return cellmesh_game_free(game);
}
