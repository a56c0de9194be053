/* The part of onnxruntime's C API that govsh calls. The library hands out a table of functions that only ever grows, so
 * each is found by its place there, and no header of onnxruntime's is needed to build. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* All of these are opaque. A Status is NULL for success. */
typedef struct Status Status;
typedef struct Environment Environment;
typedef struct Options Options;
typedef struct Session Session;
typedef struct Allocator Allocator;
typedef struct OrtValue OrtValue;
typedef struct Layout Layout;

enum { VALUE_TENSOR = 1, VALUE_SEQUENCE = 2, VALUE_MAP = 3 };
enum { LOG_FATAL_ONLY = 4 };

/* X(place in the table, result, our name, parameters). scripts/check-runtime-api holds the places to its header. */
#define ORT_FUNCTIONS(X)                                                                                               \
    X(2, const char *, get_error_message, (const Status *))                                                            \
    X(3, Status *, create_env, (int, const char *, Environment **))                                                    \
    X(6, Status *, disable_telemetry_events, (const Environment *))                                                    \
    X(7, Status *, create_session, (const Environment *, const char *, const Options *, Session **))                   \
    X(9, Status *, run,                                                                                                \
      (Session *, const void *, const char *const *, const OrtValue *const *, size_t, const char *const *, size_t,     \
       OrtValue **))                                                                                                   \
    X(10, Status *, create_session_options, (Options **))                                                              \
    X(11, Status *, set_optimized_model_file_path, (Options *, const char *))                                          \
    X(14, Status *, enable_profiling, (Options *, const char *))                                                       \
    X(23, Status *, set_session_graph_optimization_level, (Options *, int))                                            \
    X(24, Status *, set_intra_op_num_threads, (Options *, int))                                                        \
    X(31, Status *, session_get_output_count, (const Session *, size_t *))                                             \
    X(37, Status *, session_get_output_name, (const Session *, size_t, Allocator *, char **))                          \
    X(48, Status *, create_tensor_as_ort_value, (Allocator *, const int64_t *, size_t, int, OrtValue **))              \
    X(51, Status *, get_tensor_mutable_data, (OrtValue *, void **))                                                    \
    X(60, Status *, get_tensor_element_type, (const Layout *, int *))                                                  \
    X(61, Status *, get_dimensions_count, (const Layout *, size_t *))                                                  \
    X(62, Status *, get_dimensions, (const Layout *, int64_t *, size_t))                                               \
    X(65, Status *, get_tensor_type_and_shape, (const OrtValue *, Layout **))                                          \
    X(67, Status *, get_value_type, (const OrtValue *, int *))                                                         \
    X(78, Status *, get_allocator_with_default_options, (Allocator **))                                                \
    X(80, Status *, get_value, (const OrtValue *, int, Allocator *, OrtValue **))                                      \
    X(81, Status *, get_value_count, (const OrtValue *, size_t *))                                                     \
    X(82, Status *, create_value, (const OrtValue *const *, size_t, int, OrtValue **))                                 \
    X(93, void, release_status, (Status *))                                                                            \
    X(95, void, release_session, (Session *))                                                                          \
    X(96, void, release_value, (OrtValue *))                                                                           \
    X(99, void, release_tensor_type_and_shape_info, (Layout *))                                                        \
    X(100, void, release_session_options, (Options *))                                                                 \
    X(127, Status *, get_string_tensor_element_length, (const OrtValue *, size_t, size_t *))                           \
    X(128, Status *, get_string_tensor_element, (const OrtValue *, size_t, size_t, void *))                            \
    X(129, Status *, fill_string_tensor_element, (OrtValue *, const char *, size_t))                                   \
    X(130, Status *, add_session_config_entry, (Options *, const char *, const char *))                                \
    X(192, Status *, has_value, (const OrtValue *, int *))

typedef struct {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are parts of a declaration
#define FIELD(place, result, name, parameters) result(*name) parameters;
    ORT_FUNCTIONS(FIELD)
#undef FIELD
    const char *release; /* such as "1.32.0" */
    Environment *environment;
    Allocator *allocator;
} Ort;

/* Filled by ort_open. */
extern Ort ort;

/* Takes a path, or a name for the system's loader to look up. */
bool ort_open(const char *library, Error *error);
/* Takes over the status. A failure is an ERROR_INVALID, in the runtime's words. */
bool ort_ok(Status *status, Error *error);
