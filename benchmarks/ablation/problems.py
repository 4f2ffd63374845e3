"""Small physical models, each with simpler physics or a coarser discretisation as its cheap levels.

A model takes its inputs and a ``level``: 0 is the expensive one, and each further level is cheaper. Every third problem
in ``PROBLEMS`` is held out: no choice in the library may rest on its results.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import cos, exp, log, pi, sin, sqrt, tan
from scipy import special, stats


@dataclass(frozen=True)
class Problem:
    name: str
    model: Any
    box: np.ndarray
    cheap_levels: int
    held_out: bool

    def __call__(self, X, level=0):
        return self.model(*X.T, level=level)


PROBLEMS: list[Problem] = []


def problem(*ranges, cheap_levels=1):
    def register(model):
        box = np.array(ranges, dtype=float).T
        PROBLEMS.append(Problem(model.__name__, model, box, cheap_levels, len(PROBLEMS) % 3 == 2))
        return model

    return register


def march(rate, state, duration, steps):
    """Every state along the midpoint rule's path: (steps + 1, components, n)."""
    start = np.broadcast_arrays(*state, duration, *rate(0.0, *state))[: len(state)]
    path, step = [np.array(start, dtype=float)], duration / steps
    for count in range(steps):
        half = path[-1] + step / 2 * np.array(rate(count * step, *path[-1]))
        path.append(path[-1] + step * np.array(rate((count + 0.5) * step, *half)))
    return np.array(path)


def root(function, low, high):
    """Of a rising function, by bisection."""
    for _ in range(60):
        middle = (low + high) / 2
        above = function(middle) > 0
        low, high = np.where(above, low, middle), np.where(above, middle, high)
    return middle


def tridiagonal(below, diagonal, above, right):
    """Arrays are (cells, n)."""
    below, diagonal, above, right = (np.array(part) for part in np.broadcast_arrays(below, diagonal, above, right))
    for i in range(1, len(right)):
        factor = below[i] / diagonal[i - 1]
        diagonal[i] -= factor * above[i - 1]
        right[i] -= factor * right[i - 1]
    right[-1] /= diagonal[-1]
    for i in range(len(right) - 2, -1, -1):
        right[i] = (right[i] - above[i] * right[i + 1]) / diagonal[i]
    return right


@problem((0.4, 2), (0.3, 0.8), (2e-3, 8e-3), (6e10, 2.1e11), (0.25, 0.35))
def plate_buckling(length, width, thickness, modulus, poisson, level):
    waves = np.arange(1, 9)[:, None] * width / length
    factor = 4.0 if level else ((waves + 1 / waves) ** 2).min(axis=0)
    return factor * pi**2 * modulus * (thickness / width) ** 2 / (12 * (1 - poisson**2))


@problem((0.3, 1.2), (0.01, 0.05), (0, 3), (0.02, 0.06), (7e10, 2.1e11), (2700, 7900))
def tip_mass_frequency(length, depth, mass, width, modulus, density, level):
    own = density * width * depth * length
    stiffness = modulus * width * depth**3 / 4 / length**3
    if level:
        return sqrt(stiffness / (mass + own / 2)) / (2 * pi)

    def condition(b):
        return -(1 + cos(b) * np.cosh(b) + mass / own * b * (cos(b) * np.sinh(b) - sin(b) * np.cosh(b)))

    return root(condition, 0.05, 1.9) ** 2 * sqrt(stiffness / 3 / own) / (2 * pi)


@problem((20, 90), (0.2, 1.3), (0.002, 0.02), (-8, 8), (1.5, 3), cheap_levels=2)
def projectile_distance(speed, angle, drag, wind, time, level):
    def rate(_, x, u, w):
        slowing = drag * np.hypot(u - wind, w)
        return u, -slowing * (u - wind), -9.81 - slowing * w

    return march(rate, (0, speed * cos(angle), speed * sin(angle)), time, (48, 6, 3)[level])[-1, 0]


@problem((0.2, 2.6), (0.5, 2), (0.02, 0.6))
def pendulum_angle(start, length, damping, level):
    def rate(_, angle, speed):
        return speed, -9.81 / length * (angle if level else sin(angle)) - damping * speed

    return march(rate, (start, 0), 1.2, 60)[-1, 0]


@problem((200, 1500), (2, 12), (0.2, 2), (0.3, 3), (20, 90))
def exchanger_duty(conductance, area, hot_flow, cold_flow, difference, level):
    least, most = np.minimum(2100 * hot_flow, 4180 * cold_flow), np.maximum(2100 * hot_flow, 4180 * cold_flow)
    units, ratio = conductance * area / least, least / most
    crossflow = 1 - exp(units**0.22 / ratio * np.expm1(-ratio * units**0.78))
    return least * difference * (1 / (1 / units + (1 + ratio) / 2) if level else crossflow)


@problem((2, 60), (2, 12), (2e-4, 5e-3), (0.012, 0.04), (0.5, 2.5))
def channel_depth(flow, width, slope, roughness, bank, level):
    conveyance = flow * roughness / sqrt(slope)
    if level:
        return (conveyance / width) ** 0.6
    return root(
        lambda y: (y * (width + bank * y)) ** (5 / 3) / (width + 2 * y * np.hypot(1, bank)) ** (2 / 3) - conveyance,
        0.0,
        30.0,
    )


@problem((0.3, 3), (50, 1000), (1, 2), (-12, -8), (260, 360))
def diode_current(voltage, resistance, ideality, log_leak, temperature, level):
    thermal = ideality * 8.617e-5 * temperature
    if level:
        return np.logaddexp(0, (voltage - thermal * log(1e-3 / 10**log_leak)) / 0.1) * 0.1 / resistance
    return thermal / resistance * special.wrightomega(log(10**log_leak * resistance / thermal) + voltage / thermal).real


@problem((10, 150), (2e-3, 1e-2), (2e-7, 1e-6), (500, 5000))
def circuit_overshoot(resistance, inductance, capacitance, load, level):
    damping = resistance / 2 * sqrt(capacitance / inductance)
    if not level:
        damping = (damping + sqrt(inductance / capacitance) / (2 * load)) / sqrt(1 + resistance / load)
    return exp(-pi * damping / sqrt(np.maximum(1 - damping**2, 1e-9)))


@problem((250, 450), (0.6, 0.92), (1.2, 2.5), (0, 4e-5), cheap_levels=2)
def rocket_burnout_speed(impulse, fuel, thrust, drag, level):
    def rate(time, height, speed):
        mass = 1 - thrust * time / impulse
        return speed, (9.81 * thrust - drag * exp(-height / 8000) * speed**2) / mass - 9.81

    return march(rate, (0, 0), fuel * impulse / thrust, (80, 10, 5)[level])[-1, 1]


@problem((0.6, 0.86), (0.3, 0.7), (7, 12), (0.015, 0.025), (0.15, 0.4), (1.4e-4, 1.9e-4), (0.7, 0.9))
def cruise_range(mach, lift, aspect, friction, fuel, consumption, span_efficiency, level):
    wave = 0 if level else 20 * np.maximum(mach - 0.76 + 0.12 * lift, 0) ** 4
    drag = friction + lift**2 / (pi * aspect * span_efficiency) + wave
    return 295 * mach / consumption * lift / drag * (fuel if level else -log(1 - fuel))


@problem((100, 5000), (0.005, 0.03), (0.04, 0.2), (1e11, 2.2e11), (0.2, 0.35))
def contact_pressure(force, ball, socket, modulus, poisson, level):
    curvature = 1 / ball - (0 if level else 1 / socket)
    return (6 * force * (modulus / 2 / (1 - poisson**2) * curvature) ** 2 / pi**3) ** (1 / 3)


@problem((60, 160), (5e-4, 3e-3), (2.6, 3.4), (0.03, 0.08), (3e-12, 1e-11))
def crack_growth_life(stress, crack, exponent, width, coefficient, level):
    sizes = crack * (0.4 * width / crack) ** np.linspace(0, 1, 41)[:, None]
    shape = 1.12 if level else 1.12 - 0.23 * sizes / width + 10.6 * (sizes / width) ** 2
    return np.trapezoid(1 / (coefficient * (shape * stress * sqrt(pi * sizes)) ** exponent), sizes, axis=0)


@problem((60, 140), (800, 900), (1e3, 1e4), (3.5, 5))
def creep_strain(stress, temperature, hours, exponent, level):
    steady = 1e-6 * (stress / 100) ** exponent * exp(-2e4 * (1 / temperature - 1 / 850)) * hours
    return steady + (1e-3 if level else stress / 1.6e5 + 2e-5 * stress * -np.expm1(-sqrt(steady / 2e-3)))


@problem((0.2, 0.6), (0.07, 0.2), (1e-3, 1e-2), (0, 0.01), cheap_levels=2)
def epidemic_size(contact, recovery, seed, vaccination, level):
    def rate(_, well, ill, done):
        return -contact * well * ill - vaccination * well, (contact * well - recovery) * ill, recovery * ill

    return march(rate, (1 - seed, seed, 0), 40.0, (96, 16, 8)[level])[-1, 2]


@problem((0.7, 1.3), (0.7, 1.3), (0.6, 1.6), (0.6, 1.6), (3, 12))
def prey_population(birth, death, prey, predators, capacity, level):
    def rate(_, x, y):
        return birth * x * (1 - (0 if level else x / capacity)) - x * y, x * y - death * y

    return march(rate, (prey, predators), 4.0, 60)[-1, 0]


@problem((70, 130), (0.1, 0.5), (0.2, 2), (0, 0.08))
def option_price(spot, volatility, years, rate, level):
    spread = volatility * sqrt(years)
    if level:
        ups, move = np.arange(7)[:, None], spread / sqrt(6)
        chance = (exp(rate * years / 6) - exp(-move)) / (2 * np.sinh(move))
        payoff = np.maximum(spot * exp((2 * ups - 6) * move) - 100, 0)
        return exp(-rate * years) * (stats.binom.pmf(ups, 6, chance) * payoff).sum(axis=0)
    score = (log(spot / 100) + rate * years) / spread + spread / 2
    return spot * special.ndtr(score) - 100 * exp(-rate * years) * special.ndtr(score - spread)


@problem((50, 800), (0.01, 0.05), (60, 600), (5, 50), (2e6, 4e6), (500, 900))
def quenched_core(film, half_width, time, conductivity, capacity, start, level):
    biot, fourier = film * half_width / conductivity, conductivity * time / capacity / half_width**2
    if level:
        return 300 + (start - 300) * exp(-biot * fourier)
    turns = pi * np.arange(12)[:, None] + 0 * biot
    roots = root(lambda z: z * tan(z) - biot, turns, turns + pi / 2)
    return 300 + (start - 300) * (4 * sin(roots) / (2 * roots + sin(2 * roots)) * exp(-(roots**2) * fourier)).sum(0)


@problem((5, 60), (0.05, 0.2), (0.01, 0.06), (-40, 80))
def vessel_stress(pressure, radius, wall, warming, level):
    ratio = (1 + wall / radius) ** 2
    if level:
        return pressure * radius / wall
    thermal = 1.7 * warming * (2 / log(ratio) - 2 * ratio / (ratio - 1))
    hoop, axial = pressure * (ratio + 1) / (ratio - 1) + thermal, pressure / (ratio - 1) + thermal
    return sqrt(((hoop - axial) ** 2 + (hoop + pressure) ** 2 + (axial + pressure) ** 2) / 2)


@problem((0.35, 0.7), (0, 30), (1, 4), (0.5, 2.5), (16, 21), (0, 0.3))
def footing_capacity(friction, cohesion, width, depth, weight, inclination, level):
    surcharge = exp(pi * tan(friction)) * tan(pi / 4 + friction / 2) ** 2
    upper = cohesion * (surcharge - 1) / tan(friction) + weight * depth * surcharge
    lower = weight * width * (surcharge - 1) * tan(1.4 * friction) / 2
    if level:
        return upper + lower
    return upper * (1 + 0.3 * depth / width) * (1 - inclination / 1.57) ** 2 + lower * (1 - inclination / friction) ** 2


@problem((0.3, 0.75), (0.45, 0.7), (0, 1), (2, 15), (1, 5), (17, 21), (0, 0.15))
def slope_safety(angle, friction, wetness, cohesion, depth, weight, quake, level):
    quake = 0 if level else quake
    normal = weight * depth * cos(angle) * (cos(angle) - quake * sin(angle)) - 9.81 * wetness * depth * cos(angle) ** 2
    return (cohesion + normal * tan(friction)) / (weight * depth * cos(angle) * (sin(angle) + quake * cos(angle)))


@problem((0.4, 2.5), (0.08, 0.35), (1, 10), (0.05, 0.6), (0.05, 0.4), (20, 60))
def drug_concentration(uptake, clearance, time, outward, inward, volume, level):
    def rate(_, gut, blood, tissue):
        exchange = 0 * blood if level else outward * blood - inward * tissue
        return -uptake * gut, uptake * gut - clearance * blood - exchange, exchange

    return march(rate, (100, 0, 0), time, 60)[-1, 1] / volume


@problem((0.5, 4), (0.3, 5), (2, 15), (1, 6), (3, 30))
def enzyme_conversion(top_rate, affinity, substrate, time, inhibition, level):
    def rate(_, left):
        return [-top_rate * left / (affinity * (1 + (0 if level else (substrate - left) / inhibition)) + np.abs(left))]

    return 1 - march(rate, (substrate,), time, 100)[-1, 0] / substrate


@problem((300, 3000), (20, 70), (1.5, 9), (0, 120), (0.06, 0.16))
def plume_concentration(distance, stack, wind, offset, mixing, level):
    across = 1.3 * mixing * distance / (1 if level else sqrt(1 + 1e-4 * distance))
    upward = mixing * distance / (1.5 if level else sqrt(1 + 1.5e-3 * distance))
    height = stack + (15 if level else 60 / wind)
    return 1e6 * exp(-((offset / across) ** 2 + (height / upward) ** 2) / 2) / (pi * wind * across * upward)


@problem((50, 1000), (20, 200), (0.1, 5), (1e-4, 2e-3), (500, 3000), (250, 900))
def well_drawdown(transmissivity, radius, days, storage, pumping, river, level):
    u = storage / (4 * transmissivity * days)
    well = special.exp1(u * radius**2) - (0 if level else special.exp1(u * (2 * river - radius) ** 2))
    return pumping / (4 * pi * transmissivity) * well


@problem((200, 1000), (275, 345), (0.002, 0.03), (1, 1.5), (2, 50))
def solar_power(light, temperature, series, ideality, shunt, level):
    thermal, current = ideality * 8.617e-5 * temperature, 0.008 * light
    open_circuit = 0.62 - 0.0022 * (temperature - 298) + thermal * log(light / 1000)
    if level:
        return 0.75 * current * open_circuit
    junction = open_circuit * np.linspace(0.6, 1, 400)[:, None]
    flow = current * -np.expm1((junction - open_circuit) / thermal) - junction / shunt
    return (flow * (junction - series * flow)).max(axis=0)


@problem((5, 14), (1, 1.9), (0, 8), (1.05, 1.3))
def turbine_power(wind, spin, pitch, density, level):
    inverse = 1 / (45 * spin / wind + 0.08 * pitch) - 0.035 / (pitch**3 + 1)
    share = 0.5176 * (116 * inverse - 0.4 * pitch - 5) * exp(-21 * inverse) + 0.0068 * 45 * spin / wind
    return density * pi * 45**2 * wind**3 / 2e6 * (0.42 - 0.01 * pitch if level else share)


@problem((5, 35), (1100, 1700), (0.8, 0.92), (0.82, 0.94), (250, 315), (0.02, 0.08))
def cycle_efficiency(ratio, hottest, compressor, turbine, ambient, loss, level):
    delivered = ambient * (1 + (ratio**0.286 - 1) / compressor)
    drop = 1 - (ratio**-0.286 if level else (ratio * (1 - loss)) ** -0.248)
    heat = 1 if level else 1.14
    return (heat * turbine * hottest * drop - delivered + ambient) / (heat * (hottest - delivered))


@problem((3, 40), (20, 150), (1.15, 1.35), (0.15, 0.45))
def nozzle_thrust(expansion, pressure, gamma, half_angle, level):
    gamma = 1.25 if level else gamma
    power = (gamma + 1) / (gamma - 1)
    mach = root(lambda m: ((2 + (gamma - 1) * m**2) / (gamma + 1)) ** (power / 2) / m - expansion, 1.0, 9.0)
    exit_share = (1 + (gamma - 1) / 2 * mach**2) ** (-gamma / (gamma - 1))
    momentum = sqrt(2 * gamma**2 / (gamma - 1) * (2 / (gamma + 1)) ** power * (1 - exit_share ** (1 - 1 / gamma)))
    return momentum * (1 if level else (1 + cos(half_angle)) / 2) + (exit_share - 1 / pressure) * expansion


@problem((1.05, 2), (0.1, 1.6), (0, 0.35))
def dense_gas_pressure(temperature, density, acentric, level):
    if level:
        return 8 * temperature * density / (3 - density) - 3 * density**2
    softening = (1 + (0.375 + 1.54 * acentric - 0.27 * acentric**2) * (1 - sqrt(temperature))) ** 2
    packed = 0.253 * density
    return 3.253 * temperature * density / (1 - packed) - 4.839 * softening * density**2 / (1 + 2 * packed - packed**2)


@problem((60, 220), (450, 700), (1.3, 2.2), (0, 0.9), (1.45, 1.9))
def coating_reflectance(thickness, wavelength, film, angle, glass, level):
    outer, inner, base = (sqrt(index**2 - (0 if level else sin(angle) ** 2)) for index in (1, film, glass))
    first, second = (outer - inner) / (outer + inner), (inner - base) / (inner + base)
    phase = exp(4j * pi * inner * thickness / wavelength)
    return np.abs((first + second * phase) / (1 + first * second * phase)) ** 2


@problem((0.2, 4), (0.2, 1.6), (2.2, 10), (0.017, 0.07))
def microstrip_impedance(width, height, permittivity, copper, level):
    if level:
        return 377 / sqrt(permittivity) / (width / height + 2)
    ratio = (width + copper / pi * (1 + log(2 * height / copper))) / height
    effective = (permittivity + 1) / 2 + (permittivity - 1) / 2 / sqrt(1 + 12 / ratio)
    shape = 6 + (2 * pi - 6) * exp(-((30.666 / ratio) ** 0.7528))
    return 60 / sqrt(effective) * log(shape / ratio + sqrt(1 + 4 / ratio**2))


@problem((0.7, 3), (1.5e4, 3.5e4), (900, 3000), (250, 450), (1.5e5, 2.5e5), (30, 55))
def ride_transmissibility(frequency, spring, damper, body, tyre, wheel, level):
    s = 2j * pi * frequency
    strut = spring + damper * s
    if level:
        return np.abs(strut / (body * s**2 + strut))
    return np.abs(strut * tyre / ((body * s**2 + strut) * (wheel * s**2 + strut + tyre) - strut**2))


@problem((0.2, 2), (0, 1.5), (0.05, 0.4), (0.5, 2.5), cheap_levels=2)
def shock_response(pulse, hardening, damping, duration, level):
    def rate(time, x, v):
        return v, pulse * exp(-time / duration) - x - hardening * x**3 - 2 * damping * v

    return march(rate, (0, 0), 4.0, (160, 20, 10)[level])[:, 0].max(axis=0)


@problem((80, 300), (1.5, 3.5), (600, 1200), (0.08, 0.2), (1.9e5, 2.1e5))
def notch_strain(nominal, concentration, strength, hardening, modulus, level):
    def strain(stress):
        return stress / modulus + (stress / strength) ** (1 / hardening)

    elastic = concentration * nominal
    if level:
        return elastic / modulus
    return strain(root(lambda stress: stress * strain(stress) - elastic**2 / modulus, 0.0, 2000.0))


@problem((1e3, 1e4), (0.01, 0.06), (100, 400), (3e-5, 8e-5), (0.025, 0.05))
def bearing_film(load, viscosity, speed, clearance, length, level):
    number = load * clearance**2 / (viscosity * speed * 0.03 * length**3)
    if not level:
        number = number * (1 + 0.7 * (length / 0.06) ** 2)
    return clearance * (1 - root(lambda e: pi / 4 * e * sqrt(1 + 0.62 * e**2) / (1 - e**2) ** 2 - number, 0.0, 1.0))


@problem((5e-5, 2e-3), (1300, 5000), (7e-4, 5e-3), (0, 0.25))
def settling_speed(diameter, density, viscosity, crowding, level):
    weight = 4 / 3 * 9.81 * diameter**3 * 1000 * (density - 1000) / viscosity**2
    if level:
        return viscosity / 1000 / diameter / (24 / weight + sqrt(0.44 / weight)) * (1 - crowding) ** 3
    reynolds = root(lambda r: 24 * r * (1 + 0.15 * r**0.687) - weight, 0.0, 5000.0)
    return reynolds * viscosity / 1000 / diameter * (1 - crowding) ** (2.4 + 2.3 / (1 + 0.2 * reynolds**0.7))


@problem((500, 2e4), (5, 60), (0.1, 0.95), (260, 320))
def panel_temperature(flux, film, emissivity, ambient, level):
    if level:
        return ambient + flux / (film + 25 * emissivity)
    return root(lambda t: film * (t - ambient) + 5.67e-8 * emissivity * (t**4 - ambient**4) - flux, 200.0, 3000.0)


@problem((0.02, 0.3), (0.3, 2), (0, 4), (0.2, 0.8), (0.08, 0.25), cheap_levels=2)
def outlet_concentration(diffusion, speed, decay, place, spread, level):
    cells = (128, 16, 8)[level]
    x, mixing = (np.arange(cells)[:, None] + 0.5) / cells, diffusion * cells**2
    diagonal = 2 * mixing + speed * cells + decay + 0 * x
    diagonal[[0, -1]] -= mixing
    return tridiagonal(-mixing - speed * cells, diagonal, -mixing, exp(-(((x - place) / spread) ** 2)))[-1]


@problem(*[(-1, 1)] * 6, cheap_levels=2)
def layered_rod(*modes, level):
    cells = (128, 16, 8)[level]
    x = (np.arange(cells)[:, None] + 0.5) / cells
    resistance = exp(-sum(1.5 * mode * sin((k + 1) * pi * x) / (k + 1) for k, mode in enumerate(modes)))
    return (resistance * (1 - x) ** 2).mean(axis=0)


@problem((0, 1.5), (0, 1.5), (0.2, 0.8), (100, 180), (6, 12), (3, 7))
def laminate_stiffness(first, second, share, along, across, shear, level):
    def ply(angle):
        c, s = cos(angle) ** 2, sin(angle) ** 2
        mixed = 0.3 * across + 2 * shear
        coupled = (along + across - 4 * shear) * c * s + 0.3 * across * (c**2 + s**2)
        return np.array(
            [
                along * c**2 + 2 * mixed * c * s + across * s**2,
                along * s**2 + 2 * mixed * c * s + across * c**2,
                coupled,
            ]
        )

    a11, a22, a12 = share * ply(first) + (1 - share) * ply(second)
    return a11 if level else a11 - a12**2 / a22


@problem((1, 8), (0.02, 0.09), (263, 313), (2.5, 5), (2.8, 3.2))
def battery_runtime(current, resistance, temperature, capacity, cutoff, level):
    drop = current * resistance * (1 if level else exp(900 * (1 / temperature - 1 / 298))) / 2
    charge = root(lambda s: 3.45 + 0.7 * s - 0.9 * exp(-14 * s) - drop - cutoff, 0.0, 1.0)
    return capacity * (1 - charge) / current ** (1 if level else 1.08)


@problem(*[(0, 1)] * 10)
def corner_peak(*x, level):
    weights = 0.7 ** np.arange(10) * (np.arange(10) < (5 if level else 10))
    return (1 + 0.6 * weights @ x) ** (-3.5 if level else -4)


@problem(*[(0, 1)] * 4)
def travelling_wave(a, b, c, d, level):
    phase = 3.1 * a + 2.2 * b + 1.4 * c + 0.6 * d
    return cos(0.93 * phase + 0.3) if level else cos(phase)


@problem(*[(-1, 1)] * 3)
def two_hills(a, b, c, level):
    main = exp(-2.5 * (a - 0.3) ** 2 - 1.5 * (b + 0.2) ** 2 - 0.5 * c**2)
    return main if level else main - 0.5 * exp(-3 * (a + 0.5) ** 2 - 3 * (b - 0.5) ** 2) + 0.1 * c


@problem(*[(0, 1)] * 12)
def few_of_many(*x, level):
    core = 6 * sin(2.5 * x[0] * x[1]) + 9 * (x[2] - 0.4) ** 2 + 3 * x[3]
    return 0.7 * core - 2 * x[1] if level else core + 1.5 * x[4] * x[0] + 0.1 * sum(x[5:])


@problem(*[(-1, 1)] * 7)
def spring_chain(*x, level):
    stretches = np.diff(x, axis=0)
    return ((1 + 0.2 * np.arange(6)) @ stretches**2 + (0 if level else 0.5 * stretches[1] ** 3)) / 2


@problem((0.02, 0.5), (0.02, 0.1), (1e-3, 2e-2))
def transition_heat_transfer(speed, diameter, roughness, level):
    reynolds = speed * diameter / 4e-6
    turbulent = 0.023 * reynolds**0.8 * 3.9 * (1 if level else 1 + 12 * roughness)
    onset = special.expit((reynolds - 2500) / (700 if level else 150))
    return 0.4 / diameter * (4.4 + onset * (turbulent - 4.4))


@problem((0.05, 0.6), (0.3, 1), (0.1, 0.5))
def braking_distance(slip, grip, delay, level):
    friction = grip * (np.minimum(8 * slip, 0.9) if level else sin(1.7 * np.arctan(9 * slip)))
    return 25 * delay + 25**2 / (2 * 9.81 * friction)
