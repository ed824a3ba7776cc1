// Stands in for <cmath>, in a source with its own lerp and `using namespace std`.
#pragma push_macro("lerp")
#undef lerp
#define lerp ninjafix_std_lerp
#include_next <cmath>
#pragma pop_macro("lerp")
