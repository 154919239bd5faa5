// One server's BMC, after DMTF's schemas for ServiceRoot and ComputerSystem.
import type { Tls } from "../certificates.ts";
import { isGone, type Machine, type Power, uuidOf, type World } from "../world.ts";
import { LOGIN, type Routes, startDevice, userOf } from "./devices.ts";
import { ApiError } from "./server.ts";

const ROOT = "/redfish/v1";
export const SYSTEM = `${ROOT}/Systems/System.Embedded.1`;
export const RESET = `POST ${SYSTEM}/Actions/ComputerSystem.Reset`;

const STATES: Partial<Record<Power, string>> = {
  off: "Off",
  starting: "PoweringOn",
  stopping: "PoweringOff",
  hibernated: "Paused",
};

/** As firmware that prints SMBIOS' bytes in the order that they are stored. */
export const asStored = (uuid: string): string =>
  uuid.toUpperCase().replace(/^(..)(..)(..)(..)-(..)(..)-(..)(..)/, "$4$3$2$1-$6$5-$8$7");

export async function startBmc(world: World, machine: Machine, tls?: Tls) {
  const state = {
    /** Change it, and the address leads to another server. */
    machine,
    uuid: undefined as string | undefined,
    resetTypes: ["On", "ForceOff", "ForceRestart", "GracefulShutdown", "PushPowerButton", "Nmi"],
    failedLogins: 0,
  };

  function system() {
    if (isGone(state.machine)) throw new ApiError(404, "ResourceMissingAtURI", "The resource was not found.");
    return state.machine;
  }

  const routes: Routes = {
    [`GET ${ROOT}`]: () => ({
      "@odata.id": `${ROOT}/`,
      "@odata.type": "#ServiceRoot.v1_5_0.ServiceRoot",
      Id: "RootService",
      Name: "Root Service",
      RedfishVersion: "1.6.0",
      Systems: { "@odata.id": `${ROOT}/Systems` },
      Links: { Sessions: { "@odata.id": `${ROOT}/SessionService/Sessions` } },
    }),
    [`GET ${ROOT}/Systems`]: () => ({
      "@odata.id": `${ROOT}/Systems`,
      Name: "Computer System Collection",
      Members: [{ "@odata.id": SYSTEM }],
      "Members@odata.count": 1,
    }),
    [`GET ${SYSTEM}`]: () => ({
      "@odata.id": SYSTEM,
      "@odata.type": "#ComputerSystem.v1_12_0.ComputerSystem",
      Id: "System.Embedded.1",
      Name: "System",
      HostName: system().name,
      UUID: state.uuid ?? asStored(uuidOf(system())),
      PowerState: STATES[system().power] ?? "On",
      Boot: { BootSourceOverrideEnabled: "Disabled" },
      Actions: {
        "#ComputerSystem.Reset": { target: RESET.split(" ")[1], "ResetType@Redfish.AllowableValues": state.resetTypes },
      },
    }),
    [RESET]({ params: { ResetType } }) {
      const { id, power } = system();
      if (!state.resetTypes.includes(ResetType))
        throw new ApiError(400, "ActionParameterValueNotInList", "Not in the list.");
      const to = ResetType === "On" || (ResetType === "PushPowerButton" && power === "off") ? "start" : "stop";
      if ((power === "off") === (to === "stop"))
        throw new ApiError(409, "NoOperation", "Server is already in that state.");
      world[ResetType === "ForceRestart" ? "reboot" : to](id, { by: "api" });
    },
  };

  const emulator = await startDevice(
    world,
    {
      routes,
      admit(request, route) {
        if (route === `GET ${ROOT}`) return;
        const user = userOf(request);
        if (!user) state.failedLogins += 1;
        if (!user) throw new ApiError(401, "NoValidSession", "There is no valid session.");
        if (route === RESET && user !== LOGIN.username)
          throw new ApiError(403, "InsufficientPrivilege", "Insufficient privileges.");
      },
      errorBody: ({ code, message }) => ({
        error: {
          code: "Base.1.8.GeneralError",
          message: "See ExtendedInfo.",
          "@Message.ExtendedInfo": [{ MessageId: `Base.1.8.${code}`, Message: message }],
        },
      }),
    },
    tls,
  );
  return { ...emulator, state };
}
