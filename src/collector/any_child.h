// A layer is inherited by every child of the program, so it must also load into one that is not
// built like Python. Each layer includes this file once.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,cert-dcl*,misc-definitions-in-headers)

// glibc's pthread_atfork calls this function. musl lacks it, and would refuse to start the child.
__attribute__((weak, visibility("default"))) int __register_atfork(void (*before)(void),
                                                                   void (*in_parent)(void),
                                                                   void (*in_child)(void),
                                                                   void* library);

// AddressSanitizer refuses to start unless it is the first library, in case another one hides its
// malloc. A layer passes each call on. A program that defines this function itself gets the same
// option through the environment.
__attribute__((visibility("default"))) const char* __asan_default_options(void) {
  return "verify_asan_link_order=0";
}

// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,cert-dcl*,misc-definitions-in-headers)
#ifdef __cplusplus
}
#endif
