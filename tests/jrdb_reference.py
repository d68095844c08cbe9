"""The leaderboard's rules, read literally and slowly, on plain JSON values. It shares no code with the package."""

import math

import numpy as np
from scipy.optimize import linear_sum_assignment

SIGMAS = [s / 1000 for s in (79, 25, 25, 79, 26, 79, 72, 72, 107, 62, 107, 107, 62, 87, 87, 89, 89)]


def joints(label, prediction, area):
    a, b = label["keypoints"], prediction["keypoints"]
    squared = [(a[3 * j] - b[3 * j]) ** 2 + (a[3 * j + 1] - b[3 * j + 1]) ** 2 for j in range(17)]
    return [math.exp(-squared[j] / (8 * (area + 2**-52) * SIGMAS[j] ** 2)) for j in range(17)]


def tight_box(pose, width):
    xs, ys = pose["keypoints"][0::3], pose["keypoints"][1::3]
    if width == 3760 and max(xs) - min(xs) > width / 2:
        xs = [x + width if x < width / 2 else x for x in xs]
    return [min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)]


def label_area(label, width):
    return label.get("area", math.prod(tight_box(label, width)[2:]))


def iou(a, b):
    w = min(a[0] + a[2], b[0] + b[2]) - max(a[0], b[0])
    h = min(a[1] + a[3], b[1] + b[3]) - max(a[1], b[1])
    return w * h / (a[2] * a[3] + b[2] * b[3] - w * h) if w > 0 and h > 0 else 0


def assign(matrix, maximize=False):
    if not (matrix and matrix[0]):
        return []
    return list(zip(*linear_sum_assignment(np.array(matrix, float), maximize), strict=True))


def set_distance(costs, m, n):
    return (sum(costs[i][j] for i, j in assign(costs)) + abs(m - n)) / max(m, n, 1)


def each_frame(labels, predictions, boxes):
    """(labels, predictions, boxes or None) in the label file's order."""
    for image in labels["images"]:
        poses = [[a for a in file["annotations"] if a["image_id"] == image["id"]] for file in (labels, predictions)]
        yield *poses, [] if boxes is None else boxes["labels"].get(image["file_name"].split("/")[-1])


def frame_ospa(gs, ps, width):
    def cost(g, p):
        counted = [j for j in range(17) if g["keypoints"][3 * j + 2] > 0] or range(17)
        k = joints(g, p, label_area(g, width))
        return 1 - sum(k[j] for j in counted) / len(counted)

    return set_distance([[cost(g, p) for p in ps] for g in gs], len(gs), len(ps))


def average_precision(frames, width):
    entries, total = [], 0
    for gs, ps, boxes in frames:
        total += len(gs)
        flags = [[[k > 0.5 for k in joints(g, p, label_area(g, width))] for p in ps] for g in gs]
        counts = [[sum(pair) for pair in row] for row in flags]
        for p in range(len(ps) if gs else 0):
            best = max(range(len(gs)), key=lambda g: counts[g][p])
            for g in range(len(gs)):
                counts[g][p] *= g == best
        unused = list(range(len(ps)))
        for g in range(min(len(gs), len(ps))):
            p = max(unused, key=counts[g].__getitem__)
            unused.remove(p)
            entries.append(flags[g][p])
        unposed = [b for b in boxes or [] if int(b["label_id"].split(":")[1]) not in [g["track_id"] for g in gs]]
        entries += [[False] * 17 for p in ps[len(gs) :] if not any(iou(p["bbox"], b["box"]) > 0.5 for b in unposed)]
    values = []
    for j in range(17):
        hits, precision, recall = 0, [], [0]
        for rank, entry in enumerate(reversed(entries), 1):
            hits += entry[j]
            precision.append(hits / rank)
            recall.append(hits / max(total, 1))
        values.append(100 * sum(max(precision[i:]) * (recall[i + 1] - recall[i]) for i in range(len(entries))))
    return sum(values) / 17


def pose_box(pose, width):
    x, y, w, h = tight_box(pose, None)
    return [x + w, y, width - w, h] if w > 400 else [x, y, w, h]


def tracking_frames(frames, width):
    """(label ids, predicted ids, similarity matrix) of each frame that is kept."""
    for gs, ps, boxes in frames:
        if not gs or boxes is None:
            continue
        ignored = [b["box"] for b in boxes if all(iou(b["box"], pose_box(g, width)) <= 0.3 for g in gs)]
        overlap = [[v if (v := iou(b, pose_box(p, width))) > 0.8 else 0 for p in ps] for b in ignored]
        removed = [j for i, j in assign(overlap, True) if overlap[i][j]]
        ps = [p for j, p in enumerate(ps) if j not in removed]
        areas = [area if (area := math.prod(pose_box(g, width)[2:])) > 0 else 1 for g in gs]
        matrix = [[sum(joints(g, p, area)) / 17 for p in ps] for g, area in zip(gs, areas, strict=True)]
        yield [g["track_id"] for g in gs], [p["track_id"] for p in ps], matrix


def tracking(frames, width):
    frames = list(tracking_frames(frames, width))
    previous, last, matches, switches = {}, {}, 0, 0
    for gs, ps, s in frames:
        if not ps:
            continue
        gains = [
            [s[i][j] + 1000 * (previous.get(g) == p) if s[i][j] >= 0.5 else 0 for j, p in enumerate(ps)]
            for i, g in enumerate(gs)
        ]
        previous = {gs[i]: ps[j] for i, j in assign(gains, True) if gains[i][j]}
        matches += len(previous)
        switches += sum(last.get(g, p) != p for g, p in previous.items())
        last |= previous

    def history(g, p):
        """The similarity in each unskipped frame where either exists; 0 where only one does."""
        present = [(gs, ps, s) for gs, ps, s in frames if ps and (g in gs or p in ps)]
        return [s[gs.index(g)][ps.index(p)] if g in gs and p in ps else 0 for gs, ps, s in present]

    people, tracks = ({i for frame in frames for i in frame[side]} for side in (0, 1))
    histories = [[history(g, p) for p in tracks] for g in people]
    shared = [[sum(s >= 0.5 for s in pair) for pair in row] for row in histories]
    distances = [[1 - sum(pair) / len(pair) for pair in row] for row in histories]
    labels, predictions = (sum(len(frame[side]) for frame in frames) for side in (0, 1))
    identity = sum(shared[i][j] for i, j in assign(shared, True))
    return labels, predictions, matches, switches, identity, set_distance(distances, len(people), len(tracks))


def scores(case):
    """`case` maps stems to (labels, predictions, boxes or None), as their files hold them."""
    ospa, aps, counts = [], [], []
    for stem, files in case.items():
        width, frames = 752 if "_image" in stem else 3760, list(each_frame(*files))
        ospa += [frame_ospa(gs, ps, width) for gs, ps, _ in frames]
        aps.append(average_precision(frames, width))
        counts.append(tracking(frames, width))
    labels, predictions, matches, switches, identity, ospa2 = map(sum, zip(*counts, strict=True))
    return {
        "OSPA": sum(ospa) / len(ospa),
        "AP": sum(aps) / len(aps),
        "MOTA": (matches - (predictions - matches) - switches) / max(labels, 1),
        "IDF1": identity / max(identity + (labels - identity) / 2 + (predictions - identity) / 2, 1),
        "OSPA2": ospa2 / len(counts),
    }
