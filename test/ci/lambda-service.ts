// Stands in for Lambda, which moto can run only in Docker: a process for each concurrent invocation, frozen in between.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { DeleteMessageCommand, ReceiveMessageCommand, type SQSClient } from "@aws-sdk/client-sqs";
import { unzipSync } from "fflate";
import type { Json } from "../lab/client.ts";
import { type Program, startProgram } from "../lab/processes.ts";
import { sleep } from "../lab/wait.ts";

/** Each post hands in the last invocation's outcome, and is answered with the next invocation. */
const BOOTSTRAP = `
const [file, name] = process.env._HANDLER.split(".");
const handler = (await import("./" + file + ".js"))[name];
for (let outcome = {}; ; ) {
  const reply = await fetch(process.argv[1], { method: "POST", body: JSON.stringify(outcome) });
  const { event, deadlineAtMs } = await reply.json();
  outcome = await handler(event, { getRemainingTimeInMillis: () => deadlineAtMs - Date.now() }).then(
    (result) => ({ result }),
    (error) => ({ error: error.message }),
  );
}`;
const MOST_SANDBOXES = 3;

type Sandbox = { program: Program; waiting: ServerResponse };
type Code = { zip: Uint8Array; dir: string; configuration: Json; env: Record<string, string> };

export async function startFunction({ zip, dir, configuration, env }: Code) {
  mkdirSync(dir, { recursive: true });
  for (const [name, bytes] of Object.entries(unzipSync(zip))) writeFileSync(join(dir, name), bytes);
  const variables = { ...configuration.Environment.Variables, _HANDLER: configuration.Handler, ...env };
  const programs: Program[] = [];
  const idle: Sandbox[] = [];
  const lines: string[] = [];
  const durationsMs: number[] = [];
  const pollers: Promise<void>[] = [];
  let stopped = false;

  const server = createServer(async (incoming, response) =>
    server.emit(`${incoming.url}`, await json(incoming), response),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");

  async function postOf(program: Program): Promise<[Json, ServerResponse]> {
    const crash = program.exited.then(() => Promise.reject(new Error(`The function exited:\n${lines.join("\n")}`)));
    return Promise.race([once(server, `/${programs.indexOf(program)}`), crash]) as Promise<[Json, ServerResponse]>;
  }

  async function coldStart(): Promise<Sandbox> {
    const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/${programs.length}`;
    const command = [process.execPath, "--input-type=module", "--eval", BOOTSTRAP, url];
    const program = startProgram(command, { cwd: dir, env: variables });
    programs.push(program);
    for (const input of [program.child.stdout, program.child.stderr]) {
      createInterface({ input }).on("line", (line) => lines.push(line));
    }
    return { program, waiting: (await postOf(program))[1] };
  }

  async function invoke(event: unknown): Promise<Json> {
    const { program, waiting } = idle.pop() ?? (await coldStart());
    const startedAtMs = performance.now();
    program.child.kill("SIGCONT");
    waiting.end(JSON.stringify({ event, deadlineAtMs: Date.now() + configuration.Timeout * 1000 }));
    const [{ result, error }, next] = await postOf(program);
    program.child.kill("SIGSTOP");
    durationsMs.push(performance.now() - startedAtMs);
    idle.push({ program, waiting: next });
    if (error) throw new Error(error);
    return result;
  }

  /** One turn of the event source mapping. */
  async function pump(sqs: SQSClient, QueueUrl: string, { BatchSize, FunctionResponseTypes }: Json): Promise<void> {
    const request = { QueueUrl, MaxNumberOfMessages: BatchSize, AttributeNames: ["All" as const] };
    const { Messages = [] } = await sqs.send(new ReceiveMessageCommand(request));
    if (Messages.length === 0) return sleep(500);
    const Records = Messages.map(({ MessageId, ReceiptHandle, Body, Attributes }) => ({
      eventSource: "aws:sqs",
      messageId: MessageId,
      receiptHandle: ReceiptHandle,
      body: Body,
      attributes: Attributes,
    }));
    const { batchItemFailures } = await invoke({ Records });
    const failed = FunctionResponseTypes.includes("ReportBatchItemFailures") ? batchItemFailures : [];
    for (const { MessageId, ReceiptHandle } of Messages) {
      if (failed.some(({ itemIdentifier }: Json) => itemIdentifier === MessageId)) continue;
      await sqs.send(new DeleteMessageCommand({ QueueUrl, ReceiptHandle }));
    }
  }

  return {
    invoke,
    lines,
    durationsMs,
    pids: () => programs.map(({ child }) => child.pid),
    logs: (): Json[] => lines.filter((line) => line.startsWith("{")).map((line) => JSON.parse(line)),
    /** Keeps the mapping going until `stop`. */
    poll(sqs: SQSClient, queueUrl: string, mapping: Json): void {
      const loop = async (): Promise<void> => {
        while (!stopped) await pump(sqs, queueUrl, mapping);
      };
      pollers.push(...Array.from({ length: MOST_SANDBOXES }, loop));
      for (const poller of pollers) poller.catch(() => {});
    },
    /** A request to the function's URL, in Lambda's payload format 2.0. A text `body` is a form. */
    async request(
      method: string,
      target: string,
      { token = "", body = undefined as unknown, cookies = undefined } = {},
    ) {
      const [rawPath, rawQueryString = ""] = target.split("?");
      const domainName = `${configuration.FunctionName}.lambda-url.example`;
      const bearer = token && { authorization: `Bearer ${token}` };
      const type = typeof body === "string" ? "application/x-www-form-urlencoded" : "application/json";
      const reply = await invoke({
        version: "2.0",
        rawPath,
        rawQueryString,
        cookies,
        headers: { host: domainName, "content-type": type, ...bearer },
        requestContext: { domainName, requestId: randomUUID(), http: { method, path: rawPath } },
        body: typeof body === "string" ? btoa(body) : JSON.stringify(body),
        isBase64Encoded: typeof body === "string",
      });
      return { ...reply, json: /json/.test(reply.headers["content-type"]) ? JSON.parse(reply.body) : undefined };
    },
    /** Throws if an invocation from the queue did. */
    async stop(): Promise<void> {
      stopped = true;
      await Promise.all(pollers).finally(async () => {
        await Promise.all(programs.map((program) => program.stop()));
        server.close().closeAllConnections();
      });
    },
  };
}
