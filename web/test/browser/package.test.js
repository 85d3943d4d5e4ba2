import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { browse, dev, root } from "./harness.js";

const web = `${root}web`;

test("the packed package installs, has types that catch a mistake, and connects with a login server's token", async (context) => {
  const cwd = mkdtempSync(join(tmpdir(), "cellmesh-"));
  context.after(() => rmSync(cwd, { recursive: true }));
  const run = (command, ...words) => execFileSync(command, words, { cwd, encoding: "utf8", stdio: "pipe" });
  writeFileSync(join(cwd, "package.json"), '{ "type": "module" }');
  run("npm", "install", "--offline", "--no-audit", run("npm", "pack", web).trim().split("\n").at(-1));
  assert.equal(
    run("node", "-e", "import('cellmesh').then((all) => console.log(Object.keys(all).join()))").trim(),
    "Picture,Predictor,checkSteps,connect",
  );

  const check = (code) => {
    writeFileSync(
      join(cwd, "main.ts"),
      `import { Picture, connect } from "cellmesh";\nconst client = await connect("");\n${code}`,
    );
    return run(
      join(web, "node_modules/.bin/tsc"),
      "--strict",
      "--noEmit",
      "--module",
      "nodenext",
      "--target",
      "es2023",
      "main.ts",
    );
  };
  assert.equal(check("client.on('entered', (id) => new Picture(client).get(id)?.x.toFixed());"), "");
  for (const member of ["outbox", "handleMessage", "tether", "now"])
    assert.throws(
      () => check(`client.${member};`),
      ({ stdout }) => stdout.includes(member),
    );
  assert.throws(
    () => check("client.on('entred', () => {});"),
    ({ stdout }) => stdout.includes("entred"),
  );

  const env = { CELLMESH_TOKEN_SECRET: "a login server's secret, for tests only" };
  const token = execFileSync("node", [join(web, "test/login.js")], {
    env: { ...process.env, ...env },
    encoding: "utf8",
  }).trim();
  const { server } = await dev(context, "--no-guests", { env });
  const open = await browse(context);
  const site = createServer(({ url }, response) =>
    url === "/"
      ? response.setHeader("content-type", "text/html").end('<link rel="icon" href="data:,">')
      : response.setHeader("content-type", "text/javascript").end(readFileSync(join(cwd, url))),
  ).listen(0, "127.0.0.1");
  context.after(() => site.close());
  await once(site, "listening");
  const page = await open(`http://127.0.0.1:${site.address().port}`);
  const kind = await page.evaluate(
    async ([server, token]) => {
      const { connect } = await import("/node_modules/cellmesh/src/index.js");
      const client = await connect(server, { name: "Ada", token });
      await new Promise((resolve) => client.on("entered", (id) => id === client.id && resolve()));
      return client.get(client.id).kind;
    },
    [server, token],
  );
  assert.equal(kind, "soldier");
  open.assertQuiet();
});
