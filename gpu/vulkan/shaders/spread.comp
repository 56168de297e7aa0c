// y[place] = share * x[token], and dots[token, j] = dot(x[token], rows[place]). A team has one choice of one token.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensors.glsl"
#include "team.glsl"

INPUT(0, x)
INTEGERS(1, places)
INPUT(2, shares)
INPUT(3, rows)
OUTPUT(4, y)
OUTPUT(5, dots)

void main() {
    uint choices_each = rows_y() / rows_x();
    uvec2 choice = uvec2(team_index() / choices_each, team_index() % choices_each);
    uint place = none_unless(choice.x < rows_x(), uint(places(team_index())));
    float share = has_shares ? element_shares(choice.x, choice.y) : 1.0;
    float sum = 0.0;
    TEAM_COLUMNS(column, 0, columns_x()) {
        vec4 x = load_x(choice.x, column);
        sum += dot(x, load_rows(place, column));
        store_y(place, column, share * x);
    }
    if (!has_dots) return;
    sum = team_sum(sum);
    if (team_lane() == 0) store_element_dots(choice.x, choice.y, sum);
}
