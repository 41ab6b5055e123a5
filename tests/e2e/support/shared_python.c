// A python executable that gets its interpreter from the libpython it is linked against.

#include <locale.h>
#include <stdlib.h>
#include <wchar.h>

// Declared here to do without each version's headers. Py_BytesMain would need 3.8.
wchar_t* Py_DecodeLocale(const char* text, size_t* size);
int Py_Main(int argc, wchar_t** argv);

int main(int argc, char** argv) {
  setenv("PYTHONHOME", PREFIX, 1);
  setlocale(LC_CTYPE, "");
  wchar_t* arguments[argc + 1];
  for (int i = 0; i < argc; ++i) arguments[i] = Py_DecodeLocale(argv[i], NULL);
  arguments[argc] = NULL;
  return Py_Main(argc, arguments);
}
