"""Forty questions on clean tables. Each function is named after its table."""

import numpy as np
from scipy import stats

TWO = "Round to two decimal places."


def outliers(values):
    low, high = values.quantile([0.25, 0.75])
    return ((values < low - 1.5 * (high - low)) | (values > high + 1.5 * (high - low))).sum()


def penguins(df, ask):
    mass = df.body_mass_g
    ask(
        "easy",
        "What is the mean body mass of the penguins?",
        f"Use body_mass_g and ignore missing values. {TWO}",
        mean_mass=mass.mean(),
    )
    ask(
        "easy",
        "How many penguins were seen on Dream island?",
        "Count the rows whose island is Dream.",
        dream_count=(df.island == "Dream").sum(),
    )
    ask(
        "easy",
        "For how many penguins is the sex not recorded?",
        "Count the missing values in the sex column.",
        missing_sex=df.sex.isna().sum(),
    )
    ask(
        "easy",
        "What is the median bill length?",
        f"Ignore missing values. {TWO}",
        median_bill=df.bill_length_mm.median(),
    )
    flippers = df.groupby("species").flipper_length_mm.mean()
    ask(
        "medium",
        "Which species has the longest flippers on average, and what is that average?",
        f"Use flipper_length_mm. {TWO}",
        species=flippers.idxmax(),
        mean_flipper=flippers.max(),
    )
    ask(
        "medium",
        "How strongly is flipper length correlated with body mass?",
        f"Use Pearson's correlation on rows that have both. {TWO}",
        correlation=df.flipper_length_mm.corr(mass),
    )
    ask(
        "medium",
        "What is the mean body mass of female Gentoo penguins?",
        f"Keep the rows where species is Gentoo and sex is female. {TWO}",
        mean_mass=mass[(df.species == "Gentoo") & (df.sex == "female")].mean(),
    )
    ask(
        "medium",
        "What percentage of the penguins on Biscoe island are Adelie?",
        f"Give a number from 0 to 100. {TWO}",
        adelie_percent=(df.species[df.island == "Biscoe"] == "Adelie").mean() * 100,
    )
    adelie = df[df.species == "Adelie"].groupby("sex").body_mass_g
    welch = stats.ttest_ind(adelie.get_group("male"), adelie.get_group("female"), equal_var=False)
    ask(
        "hard",
        "Do male and female Adelie penguins differ in body mass?",
        f"Run Welch's t-test on body_mass_g, male against female, without missing values. {TWO}",
        t_statistic=welch.statistic,
    )
    shape = (df.bill_length_mm / df.bill_depth_mm).groupby(df.species).median()
    ask(
        "hard",
        "Which species has the highest median ratio of bill length to bill depth?",
        f"Compute the ratio for each penguin first. Give that median too. {TWO}",
        species=shape.idxmax(),
        median_ratio=shape.max(),
    )


def grunfeld(df, ask):
    firms = df.groupby("firm")
    ask(
        "easy",
        "How many different firms does the table cover?",
        "Count the distinct values of firm.",
        firm_count=df.firm.nunique(),
    )
    ask(
        "easy",
        "What is the standard deviation of investment?",
        f"Use the sample standard deviation of invest. {TWO}",
        std_invest=df.invest.std(),
    )
    ask(
        "easy",
        "What are the lowest and the highest market value?",
        f"Use the value column. {TWO}",
        min_value=df.value.min(),
        max_value=df.value.max(),
    )
    ask(
        "easy",
        "What was the total investment in 1950?",
        f"Add up invest over all firms for that year. {TWO}",
        total_invest=df.invest[df.year == 1950].sum(),
    )
    ask(
        "medium",
        "Which firm has the lowest average capital stock?",
        "Average the capital column over all years.",
        firm=firms.capital.mean().idxmin(),
    )
    yearly = df.groupby("year").value.sum()
    ask(
        "medium",
        "In which year was the combined market value of the firms highest?",
        "Add up the value column for each year.",
        peak_year=yearly.idxmax(),
    )
    ibm = df[df.firm == "IBM"].set_index("year").invest
    ask(
        "medium",
        "By how much did IBM's investment rise from 1935 to 1954?",
        f"Subtract invest in 1935 from invest in 1954. {TWO}",
        increase=ibm[1954] - ibm[1935],
    )
    ask(
        "medium",
        "In how many rows is investment more than a fifth of market value?",
        "Compare invest divided by value with 0.2.",
        row_count=(df.invest / df.value > 0.2).sum(),
    )
    fit = stats.linregress(df.value, df.invest)
    ask(
        "hard",
        "How well does market value explain investment?",
        f"Fit a linear regression of invest on value, with an intercept, on all rows. {TWO}",
        slope=fit.slope,
        r_squared=fit.rvalue**2,
    )
    spread = firms.invest.std() / firms.invest.mean()
    ask(
        "hard",
        "Which firm's investment varies most, relative to its size?",
        f"For each firm, divide the sample standard deviation of invest by its mean. {TWO}",
        firm=spread.idxmax(),
        variation=spread.max(),
    )


def statecrime(df, ask):
    states = df.set_index("state")
    ask(
        "easy",
        "Which state has the highest poverty rate?",
        "Use the poverty column.",
        state=states.poverty.idxmax(),
    )
    ask(
        "easy",
        "How many states have a murder rate above 5?",
        "Count the rows where murder is strictly above 5.",
        state_count=(df.murder > 5).sum(),
    )
    ask(
        "easy",
        "What is the average high school graduation rate?",
        f"Take the unweighted mean over all rows. {TWO}",
        mean_graduation=df.hs_grad.mean(),
    )
    ask(
        "easy",
        "What is the violent crime rate of Texas?",
        "Use the violent column. Round to one decimal place.",
        violent_rate=states.violent["Texas"],
    )
    ask(
        "medium",
        "Do states with more poverty have lower graduation rates?",
        f"Compute Spearman's correlation of poverty and hs_grad. {TWO}",
        spearman=df.poverty.corr(df.hs_grad, method="spearman"),
    )
    ask(
        "medium",
        "What is the mean murder rate of the ten most urban states?",
        f"Take the ten rows with the largest urban value. {TWO}",
        mean_murder=df.nlargest(10, "urban").murder.mean(),
    )
    ask(
        "medium",
        "What is the interquartile range of the violent crime rate?",
        f"Subtract the 25th percentile of violent from the 75th, interpolating linearly. {TWO}",
        iqr=df.violent.quantile(0.75) - df.violent.quantile(0.25),
    )
    ask(
        "medium",
        "What are the mean and the skewness of the share of single-parent families?",
        f"Use the single column, and the sample skewness as pandas computes it. {TWO}",
        mean_single=df.single.mean(),
        skewness=df.single.skew(),
    )
    usual = df[np.abs(stats.zscore(df.murder)) <= 3]
    ask(
        "hard",
        "How many murder rates are outliers, and what is the mean rate without them?",
        f"An outlier has a z-score above 3 or below -3. {TWO}",
        outlier_count=len(df) - len(usual),
        mean_without=usual.murder.mean(),
    )
    poor = df.poverty > df.poverty.median()
    ask(
        "hard",
        "How much higher is violent crime in the poorer half of the states?",
        "Take the mean of violent where poverty is above its median, minus the mean of violent "
        f"in the other rows. {TWO}",
        difference=df.violent[poor].mean() - df.violent[~poor].mean(),
    )


def macrodata(df, ask):
    ask(
        "easy",
        "What was the highest unemployment rate?",
        "Use the unemp column. Round to one decimal place.",
        max_unemployment=df.unemp.max(),
    )
    ask(
        "easy",
        "In how many quarters was inflation negative?",
        "Count the rows where infl is below 0.",
        quarter_count=(df.infl < 0).sum(),
    )
    ask(
        "easy",
        "What are the mean and the median of the Treasury bill rate?",
        f"Use tbilrate. {TWO}",
        mean_rate=df.tbilrate.mean(),
        median_rate=df.tbilrate.median(),
    )
    ask(
        "easy",
        "What was the average unemployment rate in 1982?",
        f"Average that year's four quarters. {TWO}",
        mean_unemployment=df.unemp[df.year == 1982].mean(),
    )
    inflation = df.groupby("year").infl.mean()
    ask(
        "medium",
        "Which year had the highest average inflation, and how high was it?",
        "Average infl over each year's quarters. Round to a whole number.",
        year=inflation.idxmax(),
        mean_inflation=round(inflation.max()),
    )
    ask(
        "medium",
        "What was the average real interest rate in the 1990s?",
        f"Use realint for the years 1990 to 1999, both included. {TWO}",
        mean_real_rate=df.realint[df.year.between(1990, 1999)].mean(),
    )
    ask(
        "medium",
        "On average, what percentage of GDP was consumption?",
        f"Divide realcons by realgdp in each row, multiply by 100 and take the mean. {TWO}",
        consumption_percent=(df.realcons / df.realgdp).mean() * 100,
    )
    ask(
        "medium",
        "In how many quarters did real GDP fall?",
        "Count the rows where realgdp is lower than in the row before.",
        fall_count=(df.realgdp.diff() < 0).sum(),
    )
    ask(
        "hard",
        "How many quarters had unusual inflation?",
        "Count the values of infl more than 1.5 interquartile ranges below the first quartile or "
        "above the third.",
        outlier_count=outliers(df.infl),
    )
    growth = df.realgdp.pct_change() * 100
    ask(
        "hard",
        "What was the fastest quarterly growth of real GDP, and in which year?",
        f"Growth is the percentage change of realgdp from the row before. {TWO}",
        max_growth=growth.max(),
        year=df.year[growth.idxmax()],
    )


TABLES = (penguins, grunfeld, statecrime, macrodata)
