// Bundles the entry given as the first argument, with the esbuild of the current folder. Prints the outcome as JSON.

import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const [entry, outfile] = process.argv.slice(2);
const folder = process.cwd();
const sdk = fileURLToPath(new URL(".", import.meta.url));
const esbuild = createRequire(join(folder, "package.json"))("esbuild");

// The SDK's files are given fixed names, so that a bundle is the same on every machine.
const plugin = {
  name: "toolcrib",
  setup(build) {
    const ours = (name) => ({ path: `node_modules/@agento/sdk/${name}`, namespace: "sdk", sideEffects: name === "run-effect.js" });
    build.onResolve({ filter: /^@agento\/sdk$/ }, () => ours("agento.js"));
    build.onResolve({ filter: /^toolcrib:run-effect$/ }, () => ours("run-effect.js"));
    build.onResolve({ filter: /^\.\//, namespace: "sdk" }, ({ path }) => ours(path.slice(2)));
    build.onLoad({ filter: /./, namespace: "sdk" }, async ({ path }) => ({
      contents: await readFile(join(sdk, path.split("/").at(-1))),
      resolveDir: folder,
    }));
  },
};

const build = (inject) =>
  esbuild.build({
    absWorkingDir: folder,
    entryPoints: [`./${entry}`],
    outfile,
    inject,
    plugins: [plugin],
    external: ["@ctx/script-sdk"],
    bundle: true,
    write: false,
    metafile: true,
    format: "esm",
    target: "es2023",
    platform: "browser",
    conditions: ["worker"],
    sourcemap: "external",
    sourcesContent: false,
    legalComments: "eof",
    logLevel: "silent",
  });

try {
  let built = await build([]);
  const used = Object.entries(built.metafile.outputs[outfile].inputs).filter(([, { bytesInOutput }]) => bytesInOutput);
  if (used.some(([path]) => path.includes("node_modules/effect/"))) built = await build(["toolcrib:run-effect"]);
  const text = (ending) => built.outputFiles.find(({ path }) => path.endsWith(ending)).text;
  console.log(JSON.stringify({ code: text(".mjs"), map: text(".map") }));
} catch (error) {
  if (!error.errors) throw error;
  console.log(JSON.stringify({ problems: error.errors.map(({ text, location }) => [location?.file ?? entry, location?.line, text]) }));
}
