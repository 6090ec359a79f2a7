// Built into every program of a sanitized build, since tests start some with no environment.
#ifdef RR_SANITIZED
#define RR_LOG_PATH "log_path=" RR_REPORTS "/report"

extern "C" {

// Tests preload libraries ahead of the sanitizer's own.
const char* __asan_default_options() { return RR_LOG_PATH ":verify_asan_link_order=0"; }

const char* __ubsan_default_options() { return RR_LOG_PATH ":print_stacktrace=1"; }

// The atomics in Debian's libraries are unseen, so the memory that they copy and free must be too.
const char* __tsan_default_options() { return RR_LOG_PATH ":ignore_noninstrumented_modules=1"; }
}
#endif
