// Preloaded under the sanitizers. A Vulkan driver that was unloaded has no name that foreign_leaks.txt could match.
extern "C" int dlclose(void* /*library*/) {
    return 0;
}
