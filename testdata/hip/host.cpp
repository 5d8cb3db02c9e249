int threads() { return 32; }
