// Defines `T sum_in_team(T)`, the all-reduce of team_reduce.glsl for a sum.
T plus(T a, T b) { return a + b; }

#define TEAM_FUNCTION sum_in_team
#define TEAM_STATE T
#define TEAM_COMBINE plus
#include "ops/core/row_mapping/team_reduce.glsl"
