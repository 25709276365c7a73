// Imported ahead of a program's files, so that they are compiled and linked but never run.
throw Symbol.for("toolcrib.stop");
