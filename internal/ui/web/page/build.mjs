// Writes ../bundle, which is committed so that installing tau-run needs no Node.
import { copyFileSync, readFileSync, readdirSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const { metafile } = await build({ entryPoints: ["src/main.tsx"], outdir: "../bundle", bundle: true, minify: true, metafile: true });
copyFileSync("index.html", "../bundle/index.html");

const packages = new Set(Object.keys(metafile.inputs).flatMap((path) => path.match(/^.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []));
const licences = [...packages].sort().map((dir) => {
  const file = readdirSync(dir).find((name) => /^licen[cs]e/i.test(name));
  const { name, license } = JSON.parse(readFileSync(`${dir}/package.json`, "utf8"));
  return `${name} (${license})\n\n${file ? readFileSync(`${dir}/${file}`, "utf8").trim() : ""}\n`;
});
writeFileSync("../bundle/LICENSES.txt", licences.join("\n----\n\n"));
