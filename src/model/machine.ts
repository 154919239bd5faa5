import { z } from "zod";

/** A machine or a disk, by the cloud's own id. `zone` only helps to batch reads. */
export const CloudRef = z.object({ provider: z.string(), id: z.string(), zone: z.string().optional() });
export type CloudRef = z.infer<typeof CloudRef>;

export const Power = z.enum([
  "running",
  /** Stopped, with no transition under way and no memory kept. */
  "off",
  /** The cloud's positive word that the machine has been destroyed. */
  "terminated",
  /** The provider's own "no such machine" error for this id. Not proof by itself. */
  "missing",
  /** Starting, stopping, rebooting, migrating, rebuilding or being deleted. */
  "changing",
  /** Hibernated or paused: it can resume with its old mounts. */
  "suspended",
  /** An error, a timeout, or a state that we do not know. */
  "unknown",
]);
export type Power = z.infer<typeof Power>;

/** What the cloud says about a machine. */
export const Machine = z.object({
  id: z.string(),
  power: Power,
  /** The vendor's own word, such as "stopped". For `unknown`: the cause and the next step. */
  detail: z.string(),
  name: z.string().optional(),
  /** Differs after each start, where the cloud can tell. */
  boot: z.string().optional(),
  /** When it was last started, where the cloud can tell. */
  startedAtMs: z.number().optional(),
  /** Disks that it boots from. They are never detached. */
  rootDisks: z.array(z.string()).default([]),
  /** Disks that the cloud deletes along with the machine. */
  disksDeletedWithIt: z.array(z.string()).default([]),
  /** Who destroys the machine once it stops, such as "its Auto Scaling group". */
  replacedBy: z.string().optional(),
  /** It has, or may have, local storage that any stop erases. */
  stopErasesStorage: z.boolean().default(false),
  /** For `unknown`: the cloud answered, and left this id out, as it does some hours after a termination. */
  unlisted: z.boolean().optional(),
  /** For `missing`, where `Traits.confirmsDeletion`: the record that the host itself destroyed the machine. */
  deletionProof: z.string().optional(),
  /** Text for a ticket to the cloud's operator, for when only they can settle this machine's state. */
  ticket: z.string().optional(),
});
export type Machine = z.infer<typeof Machine>;

export const stopDestroys = (machine: Machine): boolean =>
  machine.replacedBy !== undefined || machine.stopErasesStorage;

export const Holder = z.object({ machine: z.string(), state: z.enum(["attaching", "attached", "detaching"]) });
export type Holder = z.infer<typeof Holder>;

/** What the cloud says about the disk behind a PersistentVolume. */
export const Disk = z.object({
  id: z.string(),
  state: z.enum(["found", "missing", "unknown"]),
  /** For `unknown`: the cause and the next step. */
  detail: z.string().optional(),
  holders: z.array(Holder),
});
export type Disk = z.infer<typeof Disk>;

/** All that the planner knows about how one cloud differs from another. */
export const Traits = z.object({
  /**
   * - `addressed`: the call names the machine, so it cannot hit a later holder.
   * - `unaddressed`: the call takes the disk from whoever holds it when the call lands.
   * - `afterAttachment`: addressed, but the CSI attacher undoes it while the VolumeAttachment is intact.
   */
  detach: z.enum(["addressed", "unaddressed", "afterAttachment"]),
  forcesDetach: z.boolean(),
  forcesPowerOff: z.boolean(),
  /** A machine can be "not found" and still run, so `missing` counts only with a `deletionProof`. */
  confirmsDeletion: z.boolean(),
});
export type Traits = z.infer<typeof Traits>;

export const isDown = (machine: Machine | undefined): boolean =>
  machine?.power === "off" || machine?.power === "terminated" || machine?.power === "missing";
