// Hetzner Robot, after its webservice's reference. A server's number is its id in the world.
import { isGone, type Machine, type World } from "../world.ts";
import { type Asked, LOGIN, type Routes, startDevice, userOf } from "./devices.ts";
import { ApiError } from "./server.ts";

export async function startRobot(world: World) {
  /** The servers that have no power button that Robot can press, and no power state. */
  const older = new Set<string>();
  const state = { failedLogins: 0 };
  const servers = (): Machine[] =>
    [...world.machines.values()].filter((each) => each.provider === "robot" && !isGone(each));
  const about = ({ id }: Machine) => ({ server_ip: `192.0.2.${Number(id) % 250}`, server_number: Number(id) });
  const typesOf = ({ id }: Machine): string[] =>
    older.has(id) ? ["sw", "hw", "man"] : ["power", "power_long", "hw", "man"];

  function serverOf({ params }: Asked): Machine {
    const found = servers().find(({ id }) => id === params.number);
    if (!found) throw new ApiError(404, "SERVER_NOT_FOUND", "Server not found");
    return found;
  }

  const routes: Routes = {
    "GET /server": () =>
      servers().map((each) => ({ server: { ...about(each), server_name: each.name, status: "ready" } })),
    "GET /reset/{number}"(request) {
      const server = serverOf(request);
      const operating_status = older.has(server.id) ? "not supported" : server.power === "off" ? "shut off" : "running";
      return { reset: { ...about(server), type: typesOf(server), operating_status } };
    },
    "POST /reset/{number}"(request) {
      const [server, { type }] = [serverOf(request), request.params];
      if (!typesOf(server).includes(type)) throw new ApiError(400, "INVALID_INPUT", "Invalid input parameters");
      const isOff = server.power === "off";
      world[type === "hw" ? "reboot" : type === "power" && isOff ? "start" : "stop"](server.id, { by: "api" });
      return { reset: { ...about(server), type } };
    },
    "POST /wol/{number}"(request) {
      world.start(serverOf(request).id, { by: "api" });
      return { wol: about(serverOf(request)) };
    },
  };

  function admit(request: Asked): void {
    const user = userOf(request);
    if (!user) state.failedLogins += 1;
    if (!user) throw new ApiError(401, "UNAUTHORIZED", "Unauthorized");
    if (request.method === "POST" && user !== LOGIN.username) throw new ApiError(403, "FORBIDDEN", "Forbidden");
  }

  const errorBody = ({ status, code, message }: ApiError) => ({ error: { status, code, message } });
  const throttled = new ApiError(403, "RATE_LIMIT_EXCEEDED", "Rate limit exceeded");
  return { ...(await startDevice(world, { routes, admit, errorBody, throttled })), older, state };
}
