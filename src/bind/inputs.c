/* govsh.core.inputs: made-up inputs for one model. */
#include "bind/comparison.h"
#include "compare/trial.h"

typedef struct {
    Question question;
    Trials trials;
    Trial trial;
} Making;

static void free_making(void *owned) {
    Making *making = owned;
    trial_free(&making->trial);
    trials_free(&making->trials);
    question_free(&making->question);
    *making = (Making){0};
}

static int inputs_make(lua_State *L) {
    const Comparison *request = check_comparison(L, 2, check_model_handle(L, 1), NULL);
    Making *making = bind_owner(L, sizeof *making, free_making);
    making->question = question_about(request, request->outputs, request->output_count);
    question_study(&making->question);
    trials_start(&making->trials, &making->question);
    Error error;
    size_t number = request->options.only ? request->options.only - 1 : 0;
    if (!trials_suggest(&making->trials, number, &making->trial, &error)) return bind_raise(L, &error);
    lua_createtable(L, (int)making->trial.count, 0);
    for (size_t i = 0; i < making->trial.count; i++) {
        push_datum(L, making->trial.data[i]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    push_named_sizes(L, &making->trial.sizes);
    free_making(making);
    return 2;
}

int open_inputs(lua_State *L) {
    static const luaL_Reg functions[] = {{"make", inputs_make}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
