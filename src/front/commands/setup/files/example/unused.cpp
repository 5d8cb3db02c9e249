// Nothing calls this, so it stays in the archive, and what it lacks does not matter.
int missing(int);
int unused(int x) { return missing(x); }
