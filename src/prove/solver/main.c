/* govsh-prove SECONDS: answers SMT-LIB queries on standard input, each ended by a NUL, until one is not unsatisfiable.
 * An answer is a line: "unsat", "unknown", or "sat" and then NAME=NUMBER for each constant of the model. */

#include <stdio.h>
#include <stdlib.h>
#include <z3.h>

#include "base/child.h"

enum { FIRST_TURN_MS = 100, TURN_GROWTH = 4, DIGITS = 60 };

static void give_up(Z3_context z3, Z3_error_code code) {
    fprintf(stderr, "%s\n", Z3_get_error_msg(z3, code));
    _Exit(2);
}

static Z3_tactic tactic(Z3_context z3, const char *name) {
    Z3_tactic made = Z3_mk_tactic(z3, name);
    Z3_tactic_inc_ref(z3, made);
    return made;
}

static Z3_solver simplifying_solver(Z3_context z3, const char *name) {
    Z3_tactic first = tactic(z3, "simplify"), second = tactic(z3, name);
    Z3_tactic both = Z3_tactic_and_then(z3, first, second);
    Z3_tactic_inc_ref(z3, both);
    Z3_solver solver = Z3_mk_solver_from_tactic(z3, both);
    Z3_solver_inc_ref(z3, solver);
    Z3_tactic_dec_ref(z3, both);
    Z3_tactic_dec_ref(z3, second);
    Z3_tactic_dec_ref(z3, first);
    return solver;
}

static void limit_time(Z3_context z3, Z3_solver solver, unsigned milliseconds) {
    Z3_params params = Z3_mk_params(z3);
    Z3_params_inc_ref(z3, params);
    Z3_params_set_uint(z3, params, Z3_mk_string_symbol(z3, "timeout"), milliseconds);
    Z3_solver_set_params(z3, solver, params);
    Z3_params_dec_ref(z3, params);
}

static void print_model(Z3_context z3, Z3_model model) {
    Z3_model_inc_ref(z3, model);
    for (unsigned i = 0; i < Z3_model_get_num_consts(z3, model); i++) {
        Z3_func_decl constant = Z3_model_get_const_decl(z3, model, i);
        Z3_ast value = Z3_model_get_const_interp(z3, model, constant);
        if (!value || !(Z3_is_numeral_ast(z3, value) || Z3_is_algebraic_number(z3, value))) continue;
        if (Z3_get_sort_kind(z3, Z3_get_sort(z3, value)) == Z3_BOOL_SORT) continue;
        printf(" %s=", Z3_get_symbol_string(z3, Z3_get_decl_name(z3, constant)));
        fputs(Z3_get_numeral_decimal_string(z3, value, DIGITS), stdout);
    }
    Z3_model_dec_ref(z3, model);
}

static Z3_lbool attempt(Z3_context z3, const char *method, const char *query, unsigned milliseconds) {
    Z3_solver solver = simplifying_solver(z3, method);
    limit_time(z3, solver, milliseconds);
    Z3_solver_from_string(z3, solver, query);
    Z3_lbool answer = Z3_solver_check(z3, solver);
    if (answer != Z3_L_UNDEF) fputs(answer == Z3_L_TRUE ? "sat" : "unsat", stdout);
    if (answer == Z3_L_TRUE) print_model(z3, Z3_solver_get_model(z3, solver));
    Z3_solver_dec_ref(z3, solver);
    return answer;
}

/* Each method stalls on queries that the other settles at once, so they take turns of growing length. */
static Z3_lbool solve(Z3_context z3, const char *query, double deadline) {
    static const char *const methods[] = {"smt", "qfnra-nlsat"};
    for (double turn = FIRST_TURN_MS;; turn *= TURN_GROWTH) {
        double start = clock_seconds();
        for (size_t i = 0; i < sizeof methods / sizeof *methods; i++) {
            double left = (deadline - clock_seconds()) * 1000;
            if (left < 1) return Z3_L_UNDEF;
            Z3_lbool answer = attempt(z3, methods[i], query, (unsigned)(left < turn ? left : turn));
            if (answer != Z3_L_UNDEF) return answer;
        }
        bool both_gave_up = (clock_seconds() - start) * 1000 < turn / 2;
        if (both_gave_up) return Z3_L_UNDEF;
    }
}

int main(int argc, char **argv) {
    double seconds = argc == 2 ? strtod(argv[1], NULL) : 0;
    if (!(seconds > 0 && seconds < 1e6)) {
        fputs("usage: govsh-prove SECONDS <QUERIES\nThe `prove` command of govsh runs this program.\n", stderr);
        return 2;
    }
    double deadline = clock_seconds() + seconds;
    Z3_global_param_set("memory_max_size", "2048");
    Z3_config config = Z3_mk_config();
    Z3_context z3 = Z3_mk_context(config);
    Z3_del_config(config);
    Z3_set_error_handler(z3, give_up);

    char *query = NULL;
    size_t capacity = 0;
    Z3_lbool answer = Z3_L_FALSE;
    while (answer == Z3_L_FALSE && getdelim(&query, &capacity, '\0', stdin) > 0) {
        answer = solve(z3, query, deadline);
        puts(answer == Z3_L_UNDEF ? "unknown" : "");
        fflush(stdout);
    }
    free(query);
    /* Taking Z3 apart would cost more time than most queries do. */
    _Exit(0);
}
