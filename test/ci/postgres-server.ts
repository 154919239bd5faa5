// Debian's PostgreSQL, on loopback, in a folder of its own.
import { execFileSync } from "node:child_process";
import { appendFileSync, chownSync, existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import pg from "pg";
import { freePort, type Program, startProgram, temporaryDirectory } from "../lab/processes.ts";
import { eventually } from "../lab/wait.ts";

const VERSIONS = "/usr/lib/postgresql";
export const PASSWORD = "pg-s3cret/with@odd#marks";

export type Postgres = Awaited<ReturnType<typeof startPostgres>>;

function program(name: string): string {
  const version = existsSync(VERSIONS) && readdirSync(VERSIONS).sort((a, b) => Number(b) - Number(a))[0];
  const path = `${VERSIONS}/${version}/bin/${name}`;
  if (!existsSync(path)) throw new Error("PostgreSQL is not installed. Install Debian's package postgresql.");
  return path;
}

export async function startPostgres(settings: Record<string, string> = {}, files: Record<string, string> = {}) {
  const dir = await temporaryDirectory();
  const [data, port] = [join(dir.path, "data"), await freePort()];
  // It refuses to run as root.
  const [uid, gid] = process.getuid?.() ? [] : ["-u", "-g"].map((of) => Number(execFileSync("id", [of, "postgres"])));
  const asOwner = uid ? ["setpriv", `--reuid=${uid}`, `--regid=${gid}`, "--clear-groups"] : [];
  const options = { cwd: dir.path, env: { PATH: process.env.PATH } };
  function write(path: string, text: string): void {
    writeFileSync(path, text, { mode: 0o600 });
    if (uid) chownSync(path, uid, gid);
  }

  if (uid) chownSync(dir.path, uid, gid);
  write(join(dir.path, "password"), PASSWORD);
  // In this collation "a" sorts before "B", unlike their bytes.
  const locale = ["-E", "UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en-US"];
  const signIn = ["-U", "unmoor", "-A", "scram-sha-256", "--pwfile=password"];
  const [initdb, ...args] = [...asOwner, program("initdb"), "-D", data, "--no-sync", ...signIn, ...locale];
  execFileSync(initdb, args, { ...options, stdio: "pipe" });
  for (const [name, text] of Object.entries(files)) write(join(data, name), text);
  const all = { port, listen_addresses: "127.0.0.1", unix_socket_directories: "", max_connections: 300, ...settings };
  for (const [name, value] of Object.entries(all))
    appendFileSync(join(data, "postgresql.conf"), `${name}='${value}'\n`);

  const urlOf = (database: string): string =>
    `postgres://unmoor:${encodeURIComponent(PASSWORD)}@127.0.0.1:${port}/${database}`;

  async function sql(text: string, url = urlOf("postgres")) {
    const client = new pg.Client({ connectionString: url }).on("error", () => {});
    await client.connect();
    return (await client.query(text).finally(() => client.end())).rows;
  }

  let server: Program;
  async function start(): Promise<void> {
    server = startProgram([...asOwner, program("postgres"), "-D", data], options);
    server.child.stderr?.resume();
    server.child.stdout?.resume();
    await eventually(() => sql("SELECT 1"), 60_000);
  }
  /** With no checkpoint, as in a crash: what was not yet written to the log is lost. */
  const crash = async (): Promise<void> => void (await server.stop("SIGQUIT"));
  let databases = 0;
  await start();

  return {
    port,
    urlOf,
    sql,
    start,
    crash,
    write: (name: string, text: string): void => write(join(data, name), text),
    /** The URL of a new, empty database. */
    async create(): Promise<string> {
      const name = `db${++databases}`;
      await sql(`CREATE DATABASE ${name}`);
      return urlOf(name);
    },
    stop: (): Promise<void> => crash().then(dir.remove),
  };
}
