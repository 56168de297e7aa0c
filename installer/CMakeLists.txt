# What `cmake --install` puts under a prefix, and the Debian package of the same files.
include(GNUInstallDirs)

install(TARGETS parrotlet parrotlet-cli)
install(FILES parrotlet.desktop DESTINATION ${CMAKE_INSTALL_DATADIR}/applications)
install(FILES ../resources/parrotlet.svg DESTINATION ${CMAKE_INSTALL_DATADIR}/icons/hicolor/scalable/apps)
install(FILES org.parrotlet.Parrotlet.metainfo.xml DESTINATION ${CMAKE_INSTALL_DATADIR}/metainfo)
install(FILES file-types.xml DESTINATION ${CMAKE_INSTALL_DATADIR}/mime/packages RENAME parrotlet.xml)

set(documents ${CMAKE_INSTALL_DATADIR}/doc/parrotlet)
install(DIRECTORY ../docs DESTINATION ${documents})
execute_process(COMMAND gzip -9n INPUT_FILE ${PROJECT_SOURCE_DIR}/CHANGELOG.md OUTPUT_FILE ${CMAKE_CURRENT_BINARY_DIR}/changelog.gz)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ../CHANGELOG.md)
install(FILES ../README.md ../LICENSE copyright ${CMAKE_CURRENT_BINARY_DIR}/changelog.gz DESTINATION ${documents})

# Written when installing, since that is when the program that describes itself is sure to be built.
set(pages ${CMAKE_CURRENT_BINARY_DIR}/man1)
install(CODE "execute_process(COMMAND [[${CMAKE_CURRENT_SOURCE_DIR}/write-manual-pages]] [[$<TARGET_FILE:parrotlet-cli>]] [[${pages}]]
    COMMAND_ERROR_IS_FATAL ANY)")
install(DIRECTORY ${pages} DESTINATION ${CMAKE_INSTALL_MANDIR})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_CONTACT "The Parrotlet developers <maintainers@parrotlet.example>")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "train small GPTs on your own text, and chat with them")
set(CPACK_PACKAGE_DESCRIPTION [[
Drop in a text, watch the loss fall, talk to the model while it learns, and
export it to llama.cpp, Ollama or transformers. Parrotlet also opens and
fine-tunes small pretrained models. It runs on any GPU with a Vulkan driver,
or on the CPU, and has a window and a command line.]])
set(CPACK_STRIP_FILES ON)
set(CPACK_THREADS 0)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# These are opened at run time, where dpkg-shlibdeps cannot see them.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libvulkan1, ca-certificates, poppler-data")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "mesa-vulkan-drivers | vulkan-icd, qt6-wayland")
include(CPack)
