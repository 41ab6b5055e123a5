#include "pysample/profile/text.hpp"

#include "catch.hpp"

using namespace pysample::profile;

TEST_CASE("unsafe bytes become visible escapes, and other text stays") {
  CHECK(printable("größe 计算 😀") == "größe 计算 😀");
  CHECK(printable("a\n\x1b[2J\xc2\x9b") == "a\\x0a\\x1b[2J\\xc2\\x9b");
  CHECK(valid_utf8("caf\xe9\n") == "caf\\xe9\n");
  CHECK(valid_utf8("\xc0\xaf\xed\xa0\x80\xe2\x82") == "\\xc0\\xaf\\xed\\xa0\\x80\\xe2\\x82");
  CHECK(xml_text("</script>]]>&\"\xef\xbf\xbf") ==
        "&lt;/script&gt;]]&gt;&amp;&quot;\\xef\\xbf\\xbf");
  CHECK(to_python_string("caf\xe9") == "caf\xed\xb3\xa9");
}
