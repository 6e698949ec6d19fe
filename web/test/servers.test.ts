import assert from "node:assert/strict";
import { test } from "node:test";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import {
  another,
  button,
  caller,
  connect,
  expectGenerationOver,
  expectText,
  open,
  press,
  server,
} from "./browser";
import { networkTo } from "./proxy";

void test("a missing or wrong token is explained at its field", async (context) => {
  const guarded = await another(context, { token: "example-token" });
  const page = await open(`http://${guarded.address}/`);
  await expectText(page, "token-advice", /needs a token/);
  await expectText(page, "status", "Needs a token");
  await connect(page, guarded.address, "wrong");
  await expectText(page, "token-advice", /does not accept/);
  assert.ok(await page.isHidden("#error"));
  await connect(page, guarded.address, "example-token");
  await expectGenerationOver(page, 0);
  assert.ok(await page.isHidden("#token-advice"));
});

void test("each failure to connect gets its own advice", async (context) => {
  const folder = mkdtempSync(`${tmpdir()}/lifestream-`);
  context.after(() => rmSync(folder, { recursive: true }));
  const [cert, key] = [`${folder}/cert`, `${folder}/key`];
  execFileSync(
    "openssl",
    [
      "req",
      "-x509",
      "-newkey",
      "rsa:2048",
      "-nodes",
      "-subj",
      "/CN=a",
      "-out",
      cert,
      "-keyout",
      key,
    ],
    { stdio: "ignore" },
  );
  const untrusted = await another(context, { flags: ["--tls-cert", cert, "--tls-key", key] });
  const closed = await another(context, {});
  const page = await open();
  await expectGenerationOver(page, 0);
  await connect(page, closed.address);
  await expectText(page, "offline", /--allow-origin/);
  await connect(page, `https://${untrusted.address}`);
  await expectText(page, "offline", /certificate/);
  await closed.kill();
  await connect(page, closed.address);
  await expectText(page, "offline", /Is the server running\?$/);
  await press(page, "Pause");
  await connect(page, server.address);
  await expectText(page, "status", "Connected");
  await button(page, "Play").waitFor();
});

void test("a proxy that drops upgrades is named, and a hung server is noticed", async (context) => {
  const other = await another(context, {});
  const network = await networkTo(context, other.address);
  network.dropsUpgrades = true;
  const page = await open(network.url);
  await expectText(page, "offline", /proxy.*Upgrade/);
  network.dropsUpgrades = false;
  await expectGenerationOver(page, 0);
  other.signal("SIGSTOP");
  await expectText(page, "status", "Not answering");
  other.signal("SIGCONT");
  await expectText(page, "status", "Connected");
});

void test("each role sees only the controls that it may use", async (context) => {
  const callers = `[anonymous]\nrole = "viewer"\n${caller("visitor", "guest")}${caller("other", "member")}${caller("maker", "member")}`;
  const wall = await another(context, { callers });
  wall.command("session", "create", "wall", "2o$2o!", "--sharing", "draw", "--token", "maker");
  const page = await open(`http://${wall.address}/`);
  await expectText(page, "current-session", "wall");
  const controls = ["pattern-form", "drawing", "playback", "clear", "restart"];
  for (const [name, count] of [
    ["", 0],
    ["visitor", 2],
    ["other", 2],
    ["maker", 4],
  ] as const) {
    await connect(page, wall.address, name);
    await expectText(page, "status", name ? `Connected as ${name}` : "Connected");
    const shown = await Promise.all(controls.map((id) => page.isVisible(`#${id}`)));
    assert.deepEqual(
      controls.filter((_, index) => shown[index]),
      controls.slice(0, count),
      name,
    );
  }
});
