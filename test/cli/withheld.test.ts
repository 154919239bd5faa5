import { expect, test } from "vitest";
import { describe } from "../../src/model/incident.ts";
import { anIncident, aPlan, DETACH, ID, OBSERVING, storedOf } from "../http/fake-operator.ts";
import { terminal } from "./terminal.ts";

const shown = (plan) => describe(storedOf(anIncident({ plan })), [], []);

test.each(["incidents", `incidents ${ID}`, "incidents --json"])("%s says that a step was withheld", async (line) => {
  const { unmoor, api } = terminal();
  const incident = shown(aPlan({ holds: [OBSERVING], steps: [{ ...DETACH, withheld: true }] }));
  api.incident.mockResolvedValue(incident);
  api.incidents.mockResolvedValue({ incidents: [incident] });
  expect((await unmoor(line)).out).toContain(`unmoor is in observe mode. Not done: ${DETACH.summary}.`);
});

test("a step that is being taken is the summary", () => {
  expect(shown(aPlan()).summary).toBe(`${DETACH.summary}.`);
});
