// Carries out a testkit.Plan from stdin with an official TypeScript client, and prints a testkit.Outcome.
// Arguments: the package.json beside the installed packages, and "typescript" (1.x) or "typescript2".
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const require = createRequire(process.argv[2]);
const v2 = process.argv[3] === "typescript2";
const { Client } = require(v2 ? "@modelcontextprotocol/client" : "@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require(
  v2 ? "@modelcontextprotocol/client/stdio" : "@modelcontextprotocol/sdk/client/stdio.js",
);

const plan = JSON.parse(readFileSync(0, "utf8"));
const client = new Client({ name: "test", version: "1" }, v2 ? { versionNegotiation: { mode: "auto" } } : {});
const [command, ...args] = plan.command;
await client.connect(new StdioClientTransport({ command, args, env: process.env }));

async function answer(call) {
  let progress = 0;
  const params = { name: call.tool, arguments: call.arguments ?? {} };
  const options = { timeout: call.seconds * 1000, resetTimeoutOnProgress: true };
  if (call.progress) options.onprogress = () => progress++;
  try {
    const result = await (v2 ? client.callTool(params, options) : client.callTool(params, undefined, options));
    const text = result.content.map((block) => block.text ?? "").join("");
    return {
      isError: result.isError,
      text: text.slice(0, 40_000),
      digest: createHash("sha256").update(text).digest("hex"),
      images: result.content.filter((block) => block.type === "image").map((block) => block.mimeType),
      structured: result.structuredContent,
      progress,
    };
  } catch (error) {
    return { error: String(error), progress };
  }
}

const tools = (await client.listTools()).tools.map((tool) => tool.name);
const answers = [];
for (const call of plan.calls ?? []) answers.push(await answer(call));
console.log(JSON.stringify({ revision: client.getNegotiatedProtocolVersion?.(), tools, answers }));
await client.close();
