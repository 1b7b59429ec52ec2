"""Sixty questions on untidy tables. Each function is named after its table.

An easy question meets one flaw of its table. A medium one adds a filter, a group or a second
value. A hard one needs several of those. None names the flaw, as a person asking would not.
"""

import pandas as pd

TWO = "Round to two decimal places."


def top(values):
    """The label of the largest value, which must be the only one of its size."""
    assert (values == values.max()).sum() == 1, values.nlargest(3)
    return values.idxmax()


def elements(df, ask):
    df = df.set_index("name")
    mass = df["atomic mass"].str.strip("[]").astype(float)
    year = pd.to_numeric(df["year discovered"], errors="coerce")
    ion = df["ion radius"].str.split().str[0].astype(float)
    group = pd.to_numeric(df["group"], errors="coerce")
    ask(
        "easy",
        "What is the mean atomic mass of all the elements?",
        f"Every element counts. {TWO}",
        mean_mass=mass.mean(),
    )
    ask(
        "easy",
        "How many elements were discovered after 1900?",
        "Do not count 1900 itself.",
        count=(year > 1900).sum(),
    )
    ask(
        "easy",
        "What is the median van der Waals radius?",
        f"Ignore missing values. {TWO}",
        median_radius=df["van der Waals radius"].median(),
    )
    ask(
        "easy",
        "What is the largest ion radius?",
        f"Ignore missing values. {TWO}",
        max_radius=ion.max(),
    )
    energy = df.groupby("metal")["IE-1"].mean()
    ask(
        "medium",
        "Which kind of element has the highest mean first ionisation energy, and what is it?",
        f"The kind is in the metal column, and the energy in IE-1. {TWO}",
        kind=top(energy),
        mean_energy=energy.max(),
    )
    span = df["boiling point"] - df["melting point"]
    ask(
        "medium",
        "Which element has the widest gap between its melting and boiling points, and how wide?",
        "Give the element's name.",
        element=top(span),
        gap=span.max(),
    )
    ask(
        "medium",
        "What are the earliest and the latest year in which a noble gas was discovered?",
        "Noble gases are marked in the metal column.",
        earliest=int(year[df.metal == "noble gas"].min()),
        latest=int(year[df.metal == "noble gas"].max()),
    )
    ask(
        "medium",
        "How many elements are in groups 13 to 16, and what is their mean electronegativity?",
        f"Both ends are included. Ignore missing values in the mean. {TWO}",
        count=group.between(13, 16).sum(),
        mean_electronegativity=df.electronegativity[group.between(13, 16)].mean(),
    )
    ask(
        "hard",
        "How strongly is ion radius correlated with atomic radius, and how many elements "
        "have both?",
        f"Use Pearson's correlation. {TWO}",
        correlation=ion.corr(df["atomic radius"]),
        count=(ion.notna() & df["atomic radius"].notna()).sum(),
    )
    decades = (year.dropna() // 10 * 10).astype(int).value_counts()
    ask(
        "hard",
        "In which decade were the most elements discovered, and how many?",
        "Give the decade's first year, such as 1750. Leave out elements with no year.",
        decade=top(decades),
        count=decades.max(),
    )
    early = mass[(year < 1850) & (df["standard state"] == "solid")]
    ask(
        "hard",
        "Of the solid elements discovered before 1850, which is heaviest, and what is their mean "
        "atomic mass?",
        f"Leave out elements with no year. Give the element's name. {TWO}",
        heaviest=top(early),
        mean_mass=early.mean(),
    )
    ask(
        "hard",
        "What is the mean atomic mass in period 6 and in period 7, and how much larger is the "
        "second?",
        f"Every element of those periods counts. {TWO}",
        period_6=mass[df.period == 6].mean(),
        period_7=mass[df.period == 7].mean(),
        difference=mass[df.period == 7].mean() - mass[df.period == 6].mean(),
    )


def sprint(df, ask):
    df = df.rename(columns=str.strip)
    df = df.assign(Country=df.Country.str.strip(' "'), Medal=df.Medal.str.strip(' "'))
    gold = df[df.Medal == "GOLD"]
    ask("easy", "What is the mean time of all the medallists?", TWO, mean_time=df.Time.mean())
    ask(
        "easy",
        "How many medals did the USA win?",
        "Each row is a medal.",
        medals=(df.Country == "USA").sum(),
    )
    ask(
        "easy",
        "How many different countries won a medal?",
        "Each country code counts once.",
        countries=df.Country.nunique(),
    )
    ask(
        "easy",
        "What is the slowest time that won a gold medal?",
        TWO,
        slowest_time=gold.Time.max(),
    )
    ask(
        "medium",
        "Who ran the fastest time before 1990, and what was it?",
        TWO,
        runner=df.Name[top(-df.Time[df.Year < 1990])],
        time=df.Time[df.Year < 1990].min(),
    )
    ask(
        "medium",
        "Which country won the most gold medals, and how many?",
        "Give the country's code.",
        country=top(gold.Country.value_counts()),
        golds=gold.Country.value_counts().max(),
    )
    ask(
        "medium",
        "How many medals did Jamaica (JAM) win, and what was their mean time?",
        TWO,
        medals=(df.Country == "JAM").sum(),
        mean_time=df.Time[df.Country == "JAM"].mean(),
    )
    ask(
        "medium",
        "What percentage of the medals since 1960 went to the USA?",
        f"Include 1960. Give a number from 0 to 100. {TWO}",
        percent=(df.Country[df.Year >= 1960] == "USA").mean() * 100,
    )
    spread = df.groupby("Year").Time.agg(lambda times: round(times.max() - times.min(), 2))
    late = spread[spread.index > 1950]
    ask(
        "hard",
        "After 1950, in which year were the fastest and slowest medallist furthest apart, and by "
        "how many seconds?",
        TWO,
        year=top(late),
        gap=late.max(),
    )
    ask(
        "hard",
        "How strongly is the winning time correlated with the year, and how many winners "
        "are there?",
        f"Use Pearson's correlation on the gold medals. {TWO}",
        correlation=gold.Time.corr(gold.Year),
        winners=len(gold),
    )
    means = df[df.Year >= 1980].groupby("Medal").Time.mean()
    ask(
        "hard",
        "From 1980 on, what was the mean time for gold and for bronze?",
        TWO,
        gold_time=means["GOLD"],
        bronze_time=means["BRONZE"],
    )
    others = df.Country[df.Country != "USA"]
    ask(
        "hard",
        "Apart from the USA, which country won the most medals, how many, and in which year first?",
        "Give the country's code.",
        country=top(others.value_counts()),
        medals=others.value_counts().max(),
        first_year=df.Year[df.Country == top(others.value_counts())].min(),
    )


def films(df, ask):
    minutes = pd.to_timedelta(df.run_time).dt.total_seconds() / 60
    countries = df.countries_of_origin.str.split(",")
    languages = df.languages.str.split(",")
    made_in = countries.str.join("|").str.get_dummies().astype(bool)
    ask("easy", "What is the mean run time in minutes?", TWO, mean_minutes=minutes.mean())
    ask(
        "easy",
        "How many films have Japan (JP) among their countries of origin?",
        "Count co-productions too.",
        films=made_in.JP.sum(),
    )
    ask(
        "easy",
        "How many films have more than one country of origin?",
        "Each row is a film.",
        films=(countries.str.len() > 1).sum(),
    )
    ask(
        "easy",
        "What percentage of the films have no original title recorded?",
        f"Give a number from 0 to 100. {TWO}",
        percent=df.original_title.isna().mean() * 100,
    )
    ask(
        "medium",
        "Which film is the longest, and how many minutes does it run?",
        "Give its title.",
        title=df.title[top(minutes)],
        minutes=int(minutes.max()),
    )
    ask(
        "medium",
        "Which country of origin appears in the most films, and in how many?",
        "A co-production counts for each of its countries. Give the country's code.",
        country=top(made_in.sum()),
        films=made_in.sum().max(),
    )
    loach = df.year[df.director.str.contains("Ken Loach")]
    ask(
        "medium",
        "How many films did Ken Loach direct, and in which years were the first and the last?",
        "Count films that he directed with others too.",
        films=len(loach),
        first_year=loach.min(),
        last_year=loach.max(),
    )
    ask(
        "medium",
        "How many different languages occur, and what is the most that one film has?",
        "Ignore films with no language recorded.",
        languages=languages.explode().nunique(),
        most=int(languages.str.len().max()),
    )
    decades = minutes.groupby(df.year // 10 * 10).mean()
    ask(
        "hard",
        "Which decade has the highest mean run time, and what is it in minutes?",
        f"Give the decade's first year, such as 1950. {TWO}",
        decade=top(decades),
        mean_minutes=decades.max(),
    )
    shared = countries.str.len() > 1
    ask(
        "hard",
        "What percentage of the films had several countries of origin before 1990, and "
        "from 1990 on?",
        f"Give numbers from 0 to 100. {TWO}",
        before=shared[df.year < 1990].mean() * 100,
        after=shared[df.year >= 1990].mean() * 100,
    )
    ask(
        "hard",
        "How many films have Italy (IT) among their countries, and how many of those run over two "
        "hours?",
        "Exactly two hours is not over.",
        films=made_in.IT.sum(),
        long_films=(made_in.IT & (minutes > 120)).sum(),
    )
    recent = languages[df.year >= 2000].explode()
    counts = recent[recent != "en"].value_counts()
    ask(
        "hard",
        "From 2000 on, which language other than English (en) is in the most films, and "
        "in how many?",
        "A film counts for each of its languages. Give the language's code.",
        language=top(counts),
        films=counts.max(),
    )


def counties(df, ask):
    df = df.set_index("County Name/State Abbreviation")
    force, employed, unemployed = (
        df[name].str.replace(",", "").astype(int)
        for name in ("Labor Force", "Employed", "Unemployed")
    )
    rate = df["Unemployment Rate (%)"]
    state = df.index.to_series().str.extract(r", (\w\w)$")[0]
    ask("easy", "What is the total labor force?", "Add up all rows.", total=force.sum())
    ask(
        "easy",
        "What is the median number of unemployed people in a county?",
        TWO,
        median_unemployed=unemployed.median(),
    )
    ask(
        "easy",
        "How many counties have an unemployment rate above 15%?",
        "Each row is a county.",
        counties=(rate > 15).sum(),
    )
    ask(
        "easy",
        "How many counties are in Texas (TX)?",
        "Each row is a county.",
        counties=(state == "TX").sum(),
    )
    ask(
        "medium",
        "Which county has the most employed people, and how many?",
        "Give the county as the table writes it, with its state.",
        county=top(employed),
        employed=employed.max(),
    )
    ask(
        "medium",
        "What percentage of the whole labor force is unemployed?",
        f"Divide the total of unemployed by the total labor force. {TWO}",
        percent=unemployed.sum() / force.sum() * 100,
    )
    ask(
        "medium",
        "How many counties have a labor force over 100,000, and what is their mean unemployment "
        "rate?",
        TWO,
        counties=(force > 100_000).sum(),
        mean_rate=rate[force > 100_000].mean(),
    )
    ask(
        "medium",
        "What are the lowest and the highest unemployment rate among the counties of Ohio (OH)?",
        TWO,
        lowest=rate[state == "OH"].min(),
        highest=rate[state == "OH"].max(),
    )
    totals = unemployed.groupby(state).sum()
    ask(
        "hard",
        "Which state has the most unemployed people, and how many?",
        "Give the state's abbreviation.",
        state=top(totals),
        unemployed=totals.max(),
    )
    low, high = rate.quantile([0.25, 0.75])
    unusual = (rate < low - 1.5 * (high - low)) | (rate > high + 1.5 * (high - low))
    ask(
        "hard",
        "How many counties have an unusual unemployment rate, and what is their total labor force?",
        "Unusual is more than 1.5 interquartile ranges below the first quartile or above "
        "the third.",
        counties=unusual.sum(),
        labor_force=force[unusual].sum(),
    )
    ask(
        "hard",
        "How many people are unemployed in Michigan (MI), and what percentage of its labor force "
        "is that?",
        TWO,
        unemployed=totals["MI"],
        percent=totals["MI"] / force[state == "MI"].sum() * 100,
    )
    largest = force.nlargest(10)
    ask(
        "hard",
        "What percentage of the labor force is in the ten counties with the largest one, and what "
        "is the highest unemployment rate among them?",
        TWO,
        percent=largest.sum() / force.sum() * 100,
        highest_rate=rate[largest.index].max(),
    )


def metro(df, ask):
    df = df.set_index("name")
    on = df.lines.str.get_dummies(", ").astype(bool)
    places = df.location.str.get_dummies(", ").astype(bool)
    lines, passengers = on.sum(axis=1), df.passengers
    ask(
        "easy",
        "How many stations are served by more than one line?",
        "Each row is a station.",
        stations=(lines > 1).sum(),
    )
    ask(
        "easy",
        "How many stations does line 4 serve?",
        "Count stations that it shares with other lines too.",
        stations=on["4"].sum(),
    )
    ask(
        "easy",
        "How many stations have a connection to the RER?",
        "Each row is a station.",
        stations=df.connect_rer.notna().sum(),
    )
    ask(
        "easy",
        "How many different metro lines are there?",
        "3bis and 7bis are lines of their own.",
        lines=on.shape[1],
    )
    ask(
        "medium",
        "Which line serves the fewest stations, and how many?",
        "A station counts for each of its lines.",
        line=top(-on.sum()),
        stations=on.sum().min(),
    )
    tram = df.connect_tramway.notna()
    ask(
        "medium",
        "What is the median number of passengers at stations with a tramway connection, and at "
        "those without?",
        f"Ignore missing passenger counts. {TWO}",
        with_tramway=passengers[tram].median(),
        without_tramway=passengers[~tram].median(),
    )
    ask(
        "medium",
        "Which station served by only one line has the most passengers, and how many?",
        "Ignore missing passenger counts.",
        station=top(passengers[lines == 1]),
        passengers=int(passengers[lines == 1].max()),
    )
    ask(
        "medium",
        "How many stations lie at least partly in Paris 15th, and how many passengers do they have "
        "in all?",
        "Ignore missing passenger counts in the total.",
        stations=places["Paris 15th"].sum(),
        passengers=int(passengers[places["Paris 15th"]].sum()),
    )
    ask(
        "hard",
        "How strongly is a station's number of lines correlated with its passengers, and what is "
        "the most lines that a station has?",
        f"Use Pearson's correlation, and ignore missing passenger counts. {TWO}",
        correlation=lines.corr(passengers),
        most_lines=lines.max(),
    )
    means = on.apply(lambda served: passengers[served].mean())
    ask(
        "hard",
        "Which line has the highest mean number of passengers per station, and what is that mean?",
        f"A station counts in full for each of its lines. Ignore missing counts. {TWO}",
        line=top(means),
        mean_passengers=means.max(),
    )
    ask(
        "hard",
        "Which location has the most stations, how many, and how many locations are there?",
        "A station that lies in several locations counts for each.",
        location=top(places.sum()),
        stations=places.sum().max(),
        locations=places.shape[1],
    )
    linked = df.filter(like="connect_").notna().any(axis=1)
    ask(
        "hard",
        "How many stations have a connection of any kind, and what percentage of all passengers "
        "do they have?",
        f"Use the four connect columns. Ignore missing passenger counts. {TWO}",
        stations=linked.sum(),
        percent=passengers[linked].sum() / passengers.sum() * 100,
    )


TABLES = (elements, sprint, films, counties, metro)
