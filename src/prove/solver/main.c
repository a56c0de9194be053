/* govsh-prove SECONDS: answers SMT-LIB queries on standard input, each ended by a NUL, until one is not unsatisfiable.
 * An answer is a line: "unsat", "unknown", or "sat" and then NAME=NUMBER for each constant of the model. */

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <z3.h>

#include "base/child.h"

enum { FIRST_TURN_MS = 100, TURN_GROWTH = 4, DIGITS = 60, METHOD_COUNT = 2, FAILURE = 2 };

static void give_up(Z3_context z3, Z3_error_code code) {
    fprintf(stderr, "%s\n", Z3_get_error_msg(z3, code));
    _Exit(FAILURE);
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

/* The exit status of an attempt. */
typedef enum { UNSATISFIABLE = 10, SATISFIABLE, GAVE_UP, OUT_OF_TIME } Outcome;

static void limit_processor_time(double seconds) {
    struct itimerval timer = {.it_value = {(time_t)seconds, (suseconds_t)(fmod(seconds, 1) * 1e6)}};
    setitimer(ITIMER_PROF, &timer, NULL);
}

static Outcome check(Z3_context z3, Z3_solver solver, const char *query) {
    Z3_solver_from_string(z3, solver, query);
    Z3_lbool answer = Z3_solver_check(z3, solver);
    limit_processor_time(0);
    if (answer == Z3_L_UNDEF) return GAVE_UP;
    fputs(answer == Z3_L_TRUE ? "sat" : "unsat", stdout);
    if (answer == Z3_L_TRUE) print_model(z3, Z3_solver_get_model(z3, solver));
    fflush(stdout);
    return answer == Z3_L_TRUE ? SATISFIABLE : UNSATISFIABLE;
}

/* In a process of its own, which is ended from outside. Z3 does not always heed its own time limit, and what it does
 * next depends on where that struck. */
static Outcome attempt(Z3_context z3, Z3_solver solver, const char *query, double seconds) {
    pid_t child = fork_dependent();
    if (child == 0) {
        limit_processor_time(seconds);
        _Exit(check(z3, solver, query));
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0) {
        perror("govsh-prove");
        _Exit(FAILURE);
    }
    if (WIFSIGNALED(status)) return WTERMSIG(status) == SIGPROF ? OUT_OF_TIME : GAVE_UP;
    if (WEXITSTATUS(status) < UNSATISFIABLE || WEXITSTATUS(status) > GAVE_UP) _Exit(FAILURE);
    return (Outcome)WEXITSTATUS(status);
}

/* Each method stalls on queries that the other settles at once, so they take turns of growing length. */
static Outcome solve(Z3_context z3, const Z3_solver *solvers, const char *query, double deadline) {
    for (double turn = FIRST_TURN_MS / 1e3;; turn *= TURN_GROWTH) {
        size_t gave_up = 0;
        for (size_t i = 0; i < METHOD_COUNT; i++) {
            double left = deadline - clock_seconds();
            if (left < 1e-3) return OUT_OF_TIME;
            Outcome outcome = attempt(z3, solvers[i], query, fmin(left, turn));
            if (outcome < GAVE_UP) return outcome;
            gave_up += outcome == GAVE_UP;
        }
        if (gave_up == METHOD_COUNT) return GAVE_UP;
    }
}

int main(int argc, char **argv) {
    double seconds = argc == 2 ? strtod(argv[1], NULL) : 0;
    if (!(seconds > 0 && seconds < 1e6)) {
        fputs("usage: govsh-prove SECONDS <QUERIES\nThe `prove` command of govsh runs this program.\n", stderr);
        return FAILURE;
    }
    double deadline = clock_seconds() + seconds;
    Z3_global_param_set("memory_max_size", "2048");
    Z3_config config = Z3_mk_config();
    Z3_context z3 = Z3_mk_context(config);
    Z3_del_config(config);
    Z3_set_error_handler(z3, give_up);

    Z3_solver solvers[METHOD_COUNT] = {simplifying_solver(z3, "smt"), simplifying_solver(z3, "qfnra-nlsat")};
    signal(SIGPROF, SIG_DFL);

    char *query = NULL;
    size_t capacity = 0;
    Outcome outcome = UNSATISFIABLE;
    while (outcome == UNSATISFIABLE && getdelim(&query, &capacity, '\0', stdin) > 0) {
        outcome = solve(z3, solvers, query, deadline);
        puts(outcome >= GAVE_UP ? "unknown" : "");
        fflush(stdout);
    }
    free(query);
    /* Taking Z3 apart would cost more time than most queries do. */
    _Exit(0);
}
