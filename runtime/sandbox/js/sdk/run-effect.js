// Added to a bundle that contains Effect, so that the sandbox can run the programs that its tools return.

import { squash } from "effect/Cause";
import { runPromiseExit } from "effect/Effect";

globalThis[Symbol.for("toolcrib.runEffect")] = async (effect) => {
  const exit = await runPromiseExit(effect);
  if (exit._tag === "Success") return exit.value;
  throw squash(exit.cause);
};
