import type { Json } from "../client.ts";
import { isInNova } from "../emulators/openstack-state.ts";
import { idOfHandle } from "../paths.ts";
import { isGone, type Machine } from "../world.ts";

export type Driver = {
  /** The cloud whose machines run it. Left out, it runs everywhere, and knows a node by name instead of by id. */
  provider?: string;
  /** The cloud refuses an attach or detach while another operation on the machine is pending. */
  locksMachine?: boolean;
  /** Which machines its cloud still knows. A detach from any other succeeds, and does nothing. */
  finds?: (machine: Machine) => boolean;
  /** It lists what is attached, so the attacher undoes a detach for as long as the VolumeAttachment is intact. */
  reattaches?: boolean;
};

const EBS = "ebs.csi.aws.com";
const exists = (machine: Machine): boolean => !isGone(machine);

/** A new driver is one row. The first row of a cloud is its default. */
export const DRIVERS: Record<string, Driver> = {
  [EBS]: { provider: "aws" },
  "ebs.csi.eks.amazonaws.com": { provider: "aws" },
  "disk.csi.azure.com": { provider: "azure", finds: exists },
  "pd.csi.storage.gke.io": { provider: "gcp", finds: exists, reattaches: true },
  "dobs.csi.digitalocean.com": { provider: "digitalocean", finds: exists, locksMachine: true, reattaches: true },
  "csi.hetzner.cloud": { provider: "hetzner", locksMachine: true },
  "cinder.csi.openstack.org": { provider: "openstack", finds: isInNova, reattaches: true },
  "driver.longhorn.io": {},
  "rook-ceph.rbd.csi.ceph.com": {},
};

/** An in-tree iSCSI volume has no driver. Its target's name ends in its disk's id. */
export type Volume = {
  driver?: string;
  diskId: string;
  /** As in `volumesInUse`. */
  uniqueName: string;
};

/** Undefined for a volume that needs no attaching, such as a local one. */
export function volumeOf({ spec }: Json): Volume | undefined {
  if (spec.iscsi) {
    const { targetPortal, iqn, lun } = spec.iscsi;
    return { diskId: iqn.split(":").pop(), uniqueName: `kubernetes.io/iscsi/${targetPortal}:${iqn}:${lun}` };
  }
  // The real controller migrates in-tree EBS volumes to the CSI driver.
  const driver = spec.awsElasticBlockStore ? EBS : spec.csi?.driver;
  const handle = spec.awsElasticBlockStore?.volumeID.split("/").pop() ?? spec.csi?.volumeHandle;
  return driver in DRIVERS
    ? { driver, diskId: idOfHandle(handle), uniqueName: `kubernetes.io/csi/${driver}^${handle}` }
    : undefined;
}
