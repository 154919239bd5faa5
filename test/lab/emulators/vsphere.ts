// A vCenter with two hosts, after the vSphere Automation API's reference.
import { randomUUID } from "node:crypto";
import { isGone, type Machine, type Power, uuidOf, type World } from "../world.ts";
import { type Asked, LOGIN, type Routes, startDevice, userOf } from "./devices.ts";
import { ApiError } from "./server.ts";

export type VsphereVm = { machine: Machine; vm: string; host: string; uuid: string };

export const POWER_CALL = "POST /api/vcenter/vm/{vm}/power";
const STATES: Partial<Record<Power, string>> = { off: "POWERED_OFF", hibernated: "SUSPENDED" };

export async function startVcenter(world: World) {
  const vms: VsphereVm[] = [];
  const hosts = new Map([
    ["host-1", "CONNECTED"],
    ["host-2", "CONNECTED"],
  ]);
  /** By id, with their users. */
  const sessions = new Map<string, string>();
  const state = { failedLogins: 0 };
  const lastHeard = new Map<VsphereVm, string>();

  function powerOf(vm: VsphereVm): string {
    if (hosts.get(vm.host) === "CONNECTED" || !lastHeard.has(vm))
      lastHeard.set(vm, STATES[vm.machine.power] ?? "POWERED_ON");
    return lastHeard.get(vm) as string;
  }

  function vmOf({ params }: Asked): VsphereVm {
    const found = vms.find(({ vm, machine }) => vm === params.vm && !isGone(machine));
    if (!found) throw new ApiError(404, "NOT_FOUND", `Virtual machine with identifier '${params.vm}' does not exist.`);
    return found;
  }

  const routes: Routes = {
    "POST /api/session"(request) {
      const [user, id] = [userOf(request), randomUUID()];
      if (!user) state.failedLogins += 1;
      if (!user) throw new ApiError(401, "UNAUTHENTICATED", "Authentication required.");
      sessions.set(id, user);
      return id;
    },
    "GET /api/vcenter/host": () =>
      [...hosts].map(([host, connection_state]) => ({ host, name: `${host}.lab`, connection_state })),
    "GET /api/vcenter/vm"({ url: { searchParams } }) {
      const fits = (name: string, value: string): boolean =>
        !searchParams.has(name) || searchParams.getAll(name).includes(value);
      return vms
        .filter(({ vm, host, machine }) => fits("vms", vm) && fits("hosts", host) && !isGone(machine))
        .map((each) => ({ vm: each.vm, name: each.machine.name, power_state: powerOf(each), cpu_count: 4 }));
    },
    "GET /api/vcenter/vm/{vm}"(request) {
      const vm = vmOf(request);
      const { name } = vm.machine;
      return {
        name,
        power_state: powerOf(vm),
        identity: { name, bios_uuid: vm.uuid, instance_uuid: uuidOf({ id: vm.vm }) },
      };
    },
    [POWER_CALL](request) {
      const [vm, stops] = [vmOf(request), request.params.action === "stop"];
      if (hosts.get(vm.host) !== "CONNECTED")
        throw new ApiError(500, "RESOURCE_INACCESSIBLE", "The host is not responding.");
      if (powerOf(vm) === (stops ? "POWERED_OFF" : "POWERED_ON"))
        throw new ApiError(400, "ALREADY_IN_DESIRED_STATE", "Virtual machine is already in that state.");
      world[stops ? "stop" : "start"](vm.machine.id, { by: "api" });
    },
  };

  function admit({ headers }: Asked, route: string): void {
    if (route === "POST /api/session") return;
    const user = sessions.get(String(headers["vmware-api-session-id"]));
    if (!user) throw new ApiError(401, "UNAUTHENTICATED", "Authentication required.");
    if (route === POWER_CALL && user !== LOGIN.username)
      throw new ApiError(403, "UNAUTHORIZED", "Permission to perform this operation was denied.");
  }

  const errorBody = ({ code, message }: ApiError) => ({
    error_type: code,
    messages: [{ id: "lab", args: [], default_message: message }],
  });
  return {
    ...(await startDevice(world, { routes, admit, errorBody })),
    hosts,
    sessions,
    state,
    add(machine: Machine): VsphereVm {
      vms.push({ machine, vm: `vm-${40 + vms.length}`, host: "host-1", uuid: uuidOf(machine) });
      return vms.at(-1) as VsphereVm;
    },
  };
}
