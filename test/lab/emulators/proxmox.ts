// A Proxmox VE cluster of two hosts, after its API viewer and qemu-server.
import type { Tls } from "../certificates.ts";
import { isGone, type Machine, uuidOf, type World } from "../world.ts";
import { type Asked, LOGIN, type Routes, startDevice } from "./devices.ts";
import { ApiError } from "./server.ts";

export const PVE_SECRET = "5f0c2a9e-7b41-4d36-9c58-0e1f2a3b4c5d";
export const PVE_TOKENS = { full: `unmoor@pve!fence=${PVE_SECRET}`, readOnly: `unmoor@pve!audit=${PVE_SECRET}` };
const TICKET = "PVE:unmoor@pve:lab-ticket";

export type PveVm = {
  machine: Machine;
  vmid: number;
  node: string;
  uuid: string;
  lock?: string;
  ha?: string;
  qmpstatus?: string;
};

const API = "/api2/json";
const VM = `${API}/nodes/{node}/qemu/{vmid}`;
export const PVE_CALLS = {
  stop: `POST ${VM}/status/stop`,
  start: `POST ${VM}/status/start`,
  status: `GET ${VM}/status/current`,
};

export async function startProxmox(world: World, tls?: Tls) {
  const vms: PveVm[] = [];
  const hosts = ["pve1", "pve2"];
  const down = new Set<string>();
  const existing = (): PveVm[] => vms.filter(({ machine }) => !isGone(machine));

  const hasProcess = ({ machine }: PveVm): boolean => machine.power !== "off" && machine.power !== "hibernated";
  const statusOf = (vm: PveVm): string => (hasProcess(vm) ? "running" : "stopped");
  const lockOf = ({ machine, lock }: PveVm): string | undefined =>
    lock ?? { hibernated: "suspended", migrating: "migrate" }[machine.power as string];

  function vmOf({ params: { node, vmid } }: Asked): PveVm {
    if (down.has(node)) throw new ApiError(595, "proxy", "No route to host");
    const vm = existing().find((each) => String(each.vmid) === vmid && each.node === node);
    if (!vm)
      throw new ApiError(500, "missing", `Configuration file 'nodes/${node}/qemu-server/${vmid}.conf' does not exist`);
    return vm;
  }

  /** A task that finds the VM locked fails later, where no caller sees it. */
  function task(request: Asked, kind: "stop" | "start"): string {
    const vm = vmOf(request);
    if (vm.ha && request.params["overrule-shutdown"])
      throw new ApiError(400, "parameter", "Parameter verification failed.");
    if (kind === "start" && hasProcess(vm)) throw new ApiError(500, "running", `VM ${vm.vmid} already running`);
    if (!vm.lock) world[kind](vm.machine.id, { by: "api" });
    if (vm.ha) vm.ha = kind === "stop" ? "stopped" : "started";
    return `UPID:${vm.node}:0000ABCD:00012345:67890ABC:qm${kind}:${vm.vmid}:unmoor@pve!fence:`;
  }

  const routes: Routes = {
    [`POST ${API}/access/ticket`]({ params }) {
      if (params.password !== LOGIN.password) throw new ApiError(401, "auth", "authentication failure");
      return { username: params.username, ticket: TICKET, CSRFPreventionToken: "lab-csrf" };
    },
    [`GET ${API}/access/permissions`]: ({ params, headers }) => ({
      [params.path]: { "VM.Audit": 1, ...(headers.authorization?.includes("!fence=") && { "VM.PowerMgmt": 1 }) },
    }),
    [`GET ${API}/nodes`]: () => hosts.map((node) => ({ node, status: down.has(node) ? "offline" : "online" })),
    [`GET ${API}/nodes/{node}/qemu`]: ({ params }) =>
      existing().flatMap((vm) =>
        vm.node === params.node ? { vmid: vm.vmid, name: vm.machine.name, status: statusOf(vm) } : [],
      ),
    [`GET ${API}/cluster/resources`]: () => [
      { id: "lxc/90", type: "lxc", vmid: 900000, node: "pve1", status: "running" },
      ...existing().map((vm) => ({
        id: `qemu/${vm.vmid}`,
        type: "qemu",
        vmid: vm.vmid,
        node: vm.node,
        ...(down.has(vm.node)
          ? { status: "unknown" }
          : { name: vm.machine.name, status: statusOf(vm), template: 0, lock: lockOf(vm), hastate: vm.ha }),
      })),
    ],
    [`GET ${VM}/config`](request) {
      const vm = vmOf(request);
      const vmstate = vm.machine.power === "hibernated" ? `local-lvm:vm-${vm.vmid}-state-suspend` : undefined;
      return {
        digest: "0".repeat(40),
        name: vm.machine.name,
        smbios1: `base64=1,uuid=${vm.uuid}`,
        lock: lockOf(vm),
        vmstate,
      };
    },
    [PVE_CALLS.status](request) {
      const vm = vmOf(request);
      const passing = { starting: "prelaunch", stopping: "shutdown" }[vm.machine.power as string];
      return {
        vmid: vm.vmid,
        name: vm.machine.name,
        status: statusOf(vm),
        qmpstatus: vm.qmpstatus ?? passing ?? statusOf(vm),
        lock: lockOf(vm),
        pid: hasProcess(vm) ? vm.machine.launchedAtMs % 4_000_000 : undefined,
        ha: vm.ha ? { managed: 1, state: vm.ha } : { managed: 0 },
      };
    },
    [PVE_CALLS.stop]: (request) => task(request, "stop"),
    [PVE_CALLS.start]: (request) => task(request, "start"),
  };

  function admit({ method, headers }: Asked, route: string): void {
    if (route.endsWith("/access/ticket")) return;
    const hasTicket =
      headers.cookie?.includes(`PVEAuthCookie=${TICKET}`) && (method === "GET" || headers.csrfpreventiontoken);
    const token = headers.authorization?.replace(/^PVEAPIToken=/, "");
    if (hasTicket || token === PVE_TOKENS.full) return;
    if (token !== PVE_TOKENS.readOnly) throw new ApiError(401, "auth", "invalid token value!");
    if (method !== "GET") throw new ApiError(403, "rights", "Permission check failed (VM.PowerMgmt)");
  }

  const emulator = await startDevice(
    world,
    { routes, admit, errorBody: () => ({ data: null }), wrap: (data) => ({ data }) },
    tls,
  );
  return {
    ...emulator,
    /** The hosts that the others cannot reach. */
    down,
    add(machine: Machine, own: Partial<PveVm> = {}): PveVm {
      vms.push({ machine, vmid: 100 + vms.length, node: "pve1", uuid: uuidOf(machine), ...own });
      return vms.at(-1) as PveVm;
    },
  };
}
