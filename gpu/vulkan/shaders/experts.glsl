// Finds an expert's rows, from the bounds that group.comp left in BOUNDS_SLOT. Without them, one expert has all rows.

INTEGERS(BOUNDS_SLOT, bounds)
const bool BY_EXPERT = HAS(PRESENT, BOUNDS_SLOT);

uint experts() { return BY_EXPERT ? views[BOUNDS_SLOT].rows - 1 : 1; }

struct Stretch {
    uint expert, first, end;
};

Stretch rows_of_expert(uint expert, uint all_rows) {
    return BY_EXPERT ? Stretch(expert, uint(bounds(expert)), uint(bounds(expert + 1))) : Stretch(0, 0, all_rows);
}

uint expert_of(uint row) {
    uint expert = 0;
    if (!BY_EXPERT) return expert;
    for (uint step = 1u << findMSB(experts()); step != 0; step /= 2) {
        if (uint(bounds(min(expert + step, experts()))) <= row) expert += step;
    }
    return expert;
}

// No tile has rows of two experts. The host cannot know how many that makes, so it asks for the most, and the spare
// ones are empty.
uint most_tiles(uint height, uint all_rows) { return divide_up(all_rows, height) + experts() - 1; }

Stretch rows_of_tile(uint tile, uint height, uint all_rows) {
    Stretch found = Stretch(0, 0, 0);
    for (uint expert = 0; expert < experts(); ++expert) {
        Stretch own = rows_of_expert(expert, all_rows);
        uint tiles = divide_up(own.end - own.first, height);
        if (tile < tiles) found = Stretch(expert, own.first + tile * height, own.end);
        tile -= tiles;  // Once it is found, this wraps around, and no later expert matches.
    }
    return found;
}
