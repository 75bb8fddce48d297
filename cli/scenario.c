#include "cli/scenario.h"

enum pmu_status scenario_open(struct scenario_session *session, struct pmu_scenario_options options,
                              struct pmu_error *error)
{
    const char *cpu = session->model->cpu;
    enum pmu_status status = cpu ? pmu_profile_find(cpu, &options.profile, error) : PMU_OK;

    session->messages = options.failures;
    return status ? status : pmu_scenario_new(&options, &session->scenario, error);
}

static enum pmu_status start(struct scenario_session *session, struct pmu_error *error)
{
    struct model_target target = {.machine.scenario = session->scenario,
                                  .messages = session->messages};

    session->chosen = *session->model;
    session->chosen.cpu = pmu_profile_name(pmu_scenario_profile(session->scenario));

    enum pmu_status status = model_configure(&session->run, &session->chosen, error);

    if (!status)
        status =
            pmu_scenario_start(session->scenario, &session->run.config, &target.package, error);
    if (status)
        return status;
    session->attached = true;
    return model_attach(&session->run, &target, error);
}

enum pmu_status scenario_run(struct scenario_session *session, struct pmu_error *error)
{
    enum pmu_status status = session->attached ? PMU_OK : start(session, error);

    return status ? status : pmu_scenario_run(session->scenario, error);
}

enum pmu_status scenario_close(struct scenario_session *session, struct pmu_error *error)
{
    enum pmu_status status = session->attached ? model_finish(&session->run, error) : PMU_OK;

    pmu_scenario_free(session->scenario);
    session->scenario = NULL;
    session->attached = false;
    return status;
}
