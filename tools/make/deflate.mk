# Compressed debug sections inflate several times faster with libdeflate than with zlib.
LIBS += -ldeflate
